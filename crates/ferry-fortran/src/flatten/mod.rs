//! Takes the `omp` dialect out of a module of FIR.
//!
//! The regions of its operations become blocks of their functions, between the placeholders of
//! [`construct`](crate::construct). Private copies are made here, by Flang's own recipes.

mod atomics;
mod clauses;
mod concurrent;
mod emit;
mod facts;
mod last_values;
mod loops;
mod mappers;
mod maps;
mod privates;
mod reductions;
mod scratch;
mod target;
mod tasks;
mod threads;
mod versions;

use crate::Options;
use crate::construct::{Kind, Unit};
use crate::mlir::{Block, Label, Module, Names, Operation, Region, Text, Value, text, types};
use crate::source::Mark;
use emit::Output;
use facts::Facts;
use ferry_diagnostic::{Diagnostic, Location};
use std::collections::{HashMap, HashSet};

type Result<T = ()> = std::result::Result<T, Box<Diagnostic>>;

const REQUIREMENTS: &[&str] =
    &["unified_address", "unified_shared_memory", "dynamic_allocators", "reverse_offload"];

struct Flattener<'m> {
    facts: &'m Facts<'m>,
    options: &'m Options,
    names: Names,
    unit: Unit,
    output: Output,
    substitutes: HashMap<Value, Value>,
    /// That of the operation which is being flattened.
    location: Text,
    /// The operations around it, outermost first.
    enclosing: Vec<&'m Operation>,
    /// The descriptors that have been tested to have no stride in their first dimension.
    unit_strides: Vec<Value>,
    placeholders: u32,
    /// The type of each placeholder function.
    signatures: Vec<String>,
    functions: HashSet<String>,
    /// The declarations and functions that the module gains.
    added: Vec<Operation>,
}

/// How a region is written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Splice {
    /// It is a part of the program, and is written once.
    Body,
    /// It is a recipe, and is written wherever it is used.
    Recipe,
    /// The same, but what it allocates is on the stack.
    RecipeOnStack,
}

/// Returns the module's text without OpenMP, and what that said.
pub fn flatten(module: &Module, options: &Options) -> Result<(String, Unit)> {
    let facts = Facts::new(module);
    let mut flattener = Flattener {
        facts: &facts,
        options,
        names: module.names.clone(),
        unit: Unit::default(),
        output: Output::default(),
        substitutes: HashMap::new(),
        location: module.root.location.clone(),
        enclosing: Vec::new(),
        unit_strides: Vec::new(),
        placeholders: 0,
        signatures: Vec::new(),
        functions: HashSet::new(),
        added: Vec::new(),
    };
    let required = module.root.keywords("omp.requires");
    flattener.unit.requires.extend(REQUIREMENTS.iter().filter(|it| required.contains(it)));
    flattener.unit.requires.extend(&options.facts.requires);
    flattener.find_declared_variables();
    let mut operations = Vec::new();
    for symbol in module.symbols().iter().filter(|it| it.directive().is_none()) {
        let regions = match symbol.is("func.func") {
            true => vec![flattener.definition(symbol)?],
            false => symbol.regions.clone(),
        };
        operations.push(with_regions(symbol, regions));
    }
    operations.append(&mut flattener.added);
    let block = Block { label: flattener.names.label(), arguments: Vec::new(), operations };
    let root = with_regions(&module.root, vec![vec![block]]);
    Ok((module.print(&root, &flattener.names), flattener.unit))
}

/// A copy of an operation without the attributes of the `omp` dialect.
fn with_regions(operation: &Operation, regions: Vec<Region>) -> Operation {
    let attributes = text::split(&operation.attributes).filter(|it| !it.starts_with("omp."));
    Operation {
        name: operation.name.clone(),
        properties: operation.properties.clone(),
        regions,
        attributes: attributes.collect::<Vec<_>>().join(", ").into(),
        location: operation.location.clone(),
        ..Operation::default()
    }
}

impl<'m> Flattener<'m> {
    fn find_declared_variables(&mut self) {
        for variable in self.facts.module.symbols().iter().filter(|it| it.is("fir.global")) {
            let (symbol, words) =
                (variable.string("sym_name"), variable.keywords("omp.declare_target"));
            let symbol = symbol.unwrap_or_default();
            let own = Some(words.contains(&"link")).filter(|_| words.contains(&"capture_clause"));
            let own = own.filter(|_| !words.contains(&"host"));
            // Common blocks and this file's own variables have a body.
            let is_used = variable.body().is_none();
            let folders = &self.options.module_folders;
            let own =
                own.or_else(|| is_used.then(|| crate::modules::declaration(symbol, folders))?);
            self.unit.declared.extend(own.map(|is_link| (symbol.to_owned(), is_link)));
        }
    }

    fn definition(&mut self, function: &'m Operation) -> Result<Region> {
        for block in &function.regions[0] {
            self.start_block(block.label, block.arguments.clone());
            block.operations.iter().try_for_each(|it| self.operation(it))?;
        }
        let Output { blocks, constructs } = std::mem::take(&mut self.output);
        self.substitutes.clear();
        let symbol = function.string("sym_name").unwrap_or_default();
        self.unit.constructs.push((symbol.to_owned(), constructs));
        Ok(emit::reachable(blocks))
    }

    fn operation(&mut self, operation: &'m Operation) -> Result {
        let outer = std::mem::replace(&mut self.location, operation.location.clone());
        if let Some(directive) = operation.directive() {
            self.enclosing.push(operation);
            self.directive(directive, operation)?;
            self.enclosing.pop();
        } else {
            self.push(operation.clone());
            self.note_variable(operation);
            if operation.is("fir.box_tdesc") {
                let (alias, table) = self.alias(operation.results[0]);
                self.unit.type_tables.push(alias);
                self.bind(operation.results[0], table);
            }
        }
        self.location = outer;
        Ok(())
    }

    fn directive(&mut self, directive: &str, operation: &'m Operation) -> Result {
        match directive {
            "parallel" => self.parallel(operation),
            "teams" => self.teams(operation),
            "wsloop" | "distribute" | "simd" => self.wrapped_loop(operation),
            "sections" => self.sections(operation),
            "single" => self.single(operation),
            "master" | "masked" => {
                let filter = self.optional_operand(operation.operands.first().copied());
                self.construct(Kind::Masked { filter }, |this| this.body(operation))
            }
            "critical" => self.critical(operation),
            "ordered.region" => {
                let is_simd = operation.has("par_level_simd");
                self.construct(Kind::Ordered { is_simd }, |this| this.body(operation))
            }
            "barrier" => self.stand_alone(Kind::Barrier),
            "flush" => self.stand_alone(Kind::Flush),
            "cancel" => self.cancel(operation),
            "cancellation_point" => self.stand_alone(Kind::CancellationPoint),
            "threadprivate" => {
                let (alias, copy) = self.alias(operation.operands[0]);
                self.unit.threadprivates.push(alias);
                self.bind(operation.results[0], copy);
                Ok(())
            }
            "task" => self.task(operation),
            "taskloop" => self.taskloop(operation),
            "taskgroup" => self.taskgroup(operation),
            "taskwait" => self.taskwait(operation),
            "taskyield" => self.stand_alone(Kind::Taskyield),
            "atomic.read" | "atomic.write" | "atomic.update" | "atomic.capture" => {
                self.atomic(operation)
            }
            "target" => self.versions_of_target(operation),
            "target_data" | "target_enter_data" | "target_exit_data" | "target_update" => {
                self.data(operation)
            }
            "declare_mapper.info" => self.mapper_items(operation),
            // The constructs that use the first two read them. A loop with a `scan` runs in order.
            "map.info" | "map.bounds" | "scan" => Ok(()),
            _ => Err(self.unsupported(&format!("`{}`", directive.replace(['_', '.'], " ")))),
        }
    }

    /// Shows [`build`](crate::build) the variables, since LLVM IR from Flang has no names and keeps
    /// all `alloca`s at the start of the function.
    fn note_variable(&mut self, operation: &'m Operation) {
        let facts = self.facts;
        let declaration =
            |storage| facts.users(storage).iter().copied().find(|it| it.is("fir.declare"));
        if operation.is("fir.alloca") {
            let storage = operation.results[0];
            if declaration(storage).is_none() && !facts.is_descriptor_temporary(storage) {
                self.local(storage, None, false);
            }
        } else if operation.is("fir.declare") {
            let storage = operation.operands[0];
            let is_local = facts.definition(storage).is_some_and(|it| it.is("fir.alloca"));
            let is_dummy =
                !operation.segment(3).is_empty() && types::pointee(&self.ty(storage)).is_some();
            if (is_local || is_dummy)
                && declaration(storage).is_some_and(|it| std::ptr::eq(it, operation))
            {
                let unique = operation.string("uniq_name").filter(|it| it.starts_with("_Q"));
                let name = unique.map(|it| crate::names::source_name(it).to_owned());
                self.local(storage, name, false);
            }
        }
    }

    /// Writes an operation's region, whose arguments have been bound.
    fn body(&mut self, operation: &'m Operation) -> Result {
        self.splice(&operation.regions[0], &[], Splice::Body).map(drop)
    }

    /// Writes a region at the current point, and returns what it yields.
    fn splice(
        &mut self,
        region: &'m Region,
        arguments: &[Value],
        how: Splice,
    ) -> Result<Vec<Value>> {
        let Some(entry) = region.first() else { return Ok(Vec::new()) };
        entry.arguments.iter().zip(arguments).for_each(|(&old, &new)| self.bind(old, new));
        let labels: HashMap<Label, Label> =
            region.iter().map(|block| (block.label, self.names.label())).collect();
        if how != Splice::Body {
            let results = region.iter().flat_map(|it| &it.operations).flat_map(|it| &it.results);
            for &old in results.chain(region[1..].iter().flat_map(|it| &it.arguments)) {
                let new = self.names.value(self.ty(old));
                self.substitutes.insert(old, new);
            }
        }
        let (exit, mut yielded) = (self.names.label(), Vec::new());
        for block in region {
            if block.label != entry.label {
                let arguments = block.arguments.iter().map(|&it| self.current(it)).collect();
                self.start_block(labels[&block.label], arguments);
            }
            for operation in &block.operations {
                if operation.is("omp.yield") || operation.is("omp.terminator") {
                    yielded = operation.operands.iter().map(|&it| self.ty(it)).collect();
                    self.jump(exit, &operation.operands);
                } else if how == Splice::Body && operation.successors.is_empty() {
                    self.operation(operation)?;
                    if operation.is("omp.declare_mapper.info") {
                        self.jump(exit, &[]);
                    }
                } else if how == Splice::RecipeOnStack && operation.is("fir.allocmem") {
                    self.allocate_on_stack(operation);
                } else {
                    let mut copy = operation.clone();
                    copy.successors.iter_mut().for_each(|it| *it = labels[it]);
                    copy.results.iter_mut().for_each(|it| *it = self.current(*it));
                    if how != Splice::Body {
                        copy.location = self.location.clone();
                    }
                    // A recipe's names are those of whichever variable needed it first.
                    if copy.is("fir.declare") && how != Splice::Body {
                        self.bind(operation.results[0], operation.operands[0]);
                    } else {
                        self.push(copy);
                    }
                }
            }
        }
        let results: Vec<Value> = yielded.into_iter().map(|ty| self.names.value(ty)).collect();
        self.start_block(exit, results.clone());
        Ok(results)
    }

    fn recipe(&self, symbol: &str) -> Result<&'m Operation> {
        let missing = || self.unsupported(&format!("a clause whose `{symbol}` is in another file"));
        self.facts.symbol(symbol).ok_or_else(missing)
    }

    fn place(&self) -> Location {
        let here = Operation { location: self.location.clone(), ..Operation::default() };
        self.facts.module.place(&here).unwrap_or_default()
    }

    fn is_marked(&self, operation: &Operation, mark: Mark) -> bool {
        self.facts.module.place(operation).is_some_and(|it| self.options.facts.has(&it, mark))
    }

    fn unsupported(&self, what: &str) -> Box<Diagnostic> {
        let message = format!("Ferry does not support {what} in Fortran");
        Box::new(Diagnostic::error(message).at(self.place()))
    }
}
