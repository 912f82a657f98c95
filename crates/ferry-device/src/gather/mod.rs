//! Cuts what kernels reach out of every unit, and links it into one module.
//!
//! Units are read lazily, so the cost follows the size of the device code and not of the program.

pub mod fortran;
mod initializers;
mod migrate;
pub mod pointer_calls;
mod runtime;
mod trim;

use crate::analysis::call_graph::symbols_in;
use crate::{Result, internal};
use ferry_abi::unit::{Shape, Unit};
use ferry_builder::region::{REQUIRES, attribute};
use ferry_diagnostic::Diagnostic;
use ferry_llvm::{Context, Function, Linkage, Module, Value, Visibility};
use pointer_calls::{PointerCall, is_virtual_table};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Marks a mutable variable that has no device copy.
pub const HOST_VARIABLE: &str = "ferry-host-variable";

/// The device code of a program. Symbols are listed by name, as linking makes new ones.
pub struct Gathered {
    pub module: Module,
    pub kernels: Vec<String>,
    /// `declare target` variables that have an entry. Those of other images are declarations.
    pub variables: Vec<String>,
    /// The functions that give those variables their first values, in order.
    pub initializers: Vec<String>,
    pub requires: Vec<String>,
    /// What the code itself demands, whatever the flags say.
    pub shape: Shape,
    /// Whether any unit calls a routine that limits the teams or threads of kernels.
    pub sets_limits: bool,
}

pub fn gather(context: &Context, units: &[Unit], library_units: &[Unit]) -> Result<Gathered> {
    let mut modules: Vec<Module> =
        units.iter().chain(library_units).map(|unit| read(context, unit)).collect::<Result<_>>()?;
    modules.extend(runtime::modules(context)?);
    let (own, libraries) = modules.split_at(units.len());
    let setters = ["omp_set_num_teams", "omp_set_teams_thread_limit"];
    let sets_limits =
        modules.iter().any(|it| setters.iter().any(|name| it.function(name).is_some()));
    let mut search = Search::new(own, libraries);

    let (mut kernels, mut initializers, mut requires) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (module, _) in own.iter().zip(units).filter(|(_, unit)| unit.header.offloads) {
        for function in module.definitions() {
            if function.attribute(attribute::KERNEL).is_some() && search.reach(*function) {
                kernels.push(function.name());
            }
        }
        for function in initializers::for_devices(module, &search.declared).map_err(internal)? {
            let name = format!("__ferry_initializer_{}", initializers.len());
            function.set_name(&name);
            search.exported.insert(*function);
            search.reach(*function);
            initializers.push(name);
        }
    }
    for module in own {
        let defined = module.variables().into_iter().filter(|variable| !variable.is_declaration());
        for variable in defined {
            if search.declared.get(&variable.name()).is_some_and(|kind| kind == "enter") {
                search.reach(variable);
            }
        }
        let clauses = module.named_metadata(REQUIRES).into_iter().flat_map(|node| node.operands());
        requires.extend(clauses.filter_map(|clause| clause.as_string()));
    }
    search.run().map_err(internal)?;
    modules.iter().for_each(|module| search.check_owners(module));

    let mut variables: Vec<String> = search.declared.keys().cloned().collect();
    variables.sort();
    let used: Vec<bool> = modules.iter().map(|module| search.prune(module)).collect();
    let linked = units.iter().chain(library_units).zip(&used).filter(|(_, used)| **used);
    let oldest = linked.map(|(unit, _)| unit.version).min();
    let module = link(context, modules.into_iter().zip(used))?;
    runtime::define_missing_types(&module);
    variables.retain(|name| module.variable(name).is_some());
    for name in &variables {
        let variable = module.variable(name).expect("the others were just removed");
        variable.set_attribute(attribute::DECLARE_TARGET, &search.declared[name]);
    }
    let shape = if oldest == Some(1) { migrate::from_version_1(&module) } else { Shape::Free };
    let requires = Vec::from_iter(requires);
    Ok(Gathered { module, kernels, variables, initializers, requires, shape, sets_limits })
}

fn read(context: &Context, unit: &Unit) -> Result<Module> {
    context.parse_bitcode_lazily(unit.bitcode).map_err(|reason| {
        let source = &unit.header.source;
        let message = format!("the device code in the object compiled from `{source}` is corrupt");
        vec![Diagnostic::error(message).note(reason).help("compile that file again")]
    })
}

fn link(context: &Context, modules: impl Iterator<Item = (Module, bool)>) -> Result<Module> {
    let whole = context.module("ferry.image");
    let mut is_empty = true;
    for (module, is_used) in modules {
        // An image without code needs a target too.
        if is_empty && (is_used || whole.triple().is_empty()) {
            whole.set_triple(&module.triple());
            whole.set_data_layout(&module.data_layout());
        }
        if !is_used {
            continue;
        }
        module.materialize_all().map_err(internal)?;
        if !std::mem::take(&mut is_empty) {
            // Flags such as the PIC level need not agree between units.
            module.erase_named_metadata("llvm.module.flags");
        }
        module.set_inline_assembly("");
        whole.link(module).map_err(internal)?;
    }
    for alias in whole.aliases() {
        alias.replace(alias.operand(0));
    }
    Ok(whole)
}

/// A search for what is reached, over all units at once.
struct Search {
    /// The definition that wins for each name that units share.
    definitions: HashMap<String, Value>,
    /// The kind, `enter` or `link`, of each `declare target` variable.
    declared: HashMap<String, String>,
    indirect_functions: Vec<Function>,
    virtual_tables: Vec<Value>,
    pointer_calls: HashSet<PointerCall>,
    /// Some code asks for the dynamic type of an object.
    loads_types: bool,
    reached: HashSet<Value>,
    /// Local symbols with unique names, which must outlive the link though nothing names them.
    exported: HashSet<Value>,
    pending: Vec<Value>,
}

impl Search {
    fn new(own: &[Module], libraries: &[Module]) -> Self {
        let mut declared = HashMap::new();
        for variable in own.iter().chain(libraries).flat_map(Module::variables) {
            let for_host = variable.attribute(attribute::DEVICE_TYPE).is_some_and(|t| t == "host");
            if let Some(kind) = variable.attribute(attribute::DECLARE_TARGET).filter(|_| !for_host)
            {
                declared.insert(variable.name(), kind);
            }
        }
        // A library's variable has one device address, which its own image provides.
        for variable in libraries.iter().flat_map(Module::variables) {
            if declared.contains_key(&variable.name()) {
                make_declaration(variable);
            }
        }

        let mut definitions = HashMap::new();
        for modules in [libraries, own] {
            let mut shared: Vec<Value> = modules.iter().flat_map(symbols).collect();
            shared.retain(|symbol| !symbol.is_declaration() && !symbol.is_local());
            shared.sort_by_key(|&symbol| weakness(symbol));
            definitions.extend(shared.into_iter().rev().map(|symbol| (symbol.name(), symbol)));
        }
        let everything: Vec<Value> = own.iter().chain(libraries).flat_map(symbols).collect();
        let mut search = Self {
            definitions,
            declared,
            indirect_functions: Vec::new(),
            virtual_tables: Vec::new(),
            pointer_calls: HashSet::new(),
            loads_types: false,
            reached: HashSet::new(),
            exported: HashSet::new(),
            pending: Vec::new(),
        };
        for symbol in everything.into_iter().filter(|symbol| !symbol.is_alias()) {
            if symbol.attribute(attribute::INDIRECT).is_none() {
                continue;
            }
            let definition = search.definition(symbol);
            if definition.is_alias() || definition.is_declaration() {
                continue;
            }
            definition.set_attribute(attribute::INDIRECT, "");
            match definition.as_function() {
                Some(function) => search.indirect_functions.push(function),
                None => search.virtual_tables.push(definition),
            }
        }
        search
    }

    fn definition(&self, symbol: Value) -> Value {
        let shared = (!symbol.is_local()).then(|| self.definitions.get(&symbol.name()));
        shared.flatten().copied().unwrap_or(symbol)
    }

    /// Says whether the symbol is new to the search.
    fn reach(&mut self, symbol: Value) -> bool {
        let definition = self.definition(symbol);
        let new = self.reached.insert(definition);
        if new {
            self.pending.push(definition);
        }
        new
    }

    fn run(&mut self) -> std::result::Result<(), String> {
        while !self.pending.is_empty() {
            while let Some(symbol) = self.pending.pop() {
                self.visit(symbol)?;
            }
            // Which entries of virtual tables are needed depends on all the calls seen so far.
            let tables = self.virtual_tables.clone();
            if self.loads_types {
                let types = tables.iter().flat_map(|&table| pointer_calls::types_in(table));
                types.for_each(|ty| _ = self.reach(ty));
            }
            for call in self.pointer_calls.clone() {
                if call.reads_virtual_table() {
                    tables.iter().for_each(|&table| _ = self.reach(table));
                }
                for target in call.targets(&self.indirect_functions, &tables) {
                    self.reach(target);
                }
            }
        }
        Ok(())
    }

    fn visit(&mut self, symbol: Value) -> std::result::Result<(), String> {
        let named = if let Some(function) = symbol.as_function() {
            function.materialize()?;
            trim::trim(function);
            fortran::locate_stops(function);
            let instructions = function.instructions();
            self.pointer_calls.extend(instructions.iter().copied().filter_map(PointerCall::of));
            self.loads_types |= instructions.iter().copied().any(pointer_calls::loads_type_info);
            instructions.into_iter().flat_map(symbols_in).collect()
        } else if symbol.is_alias() {
            symbols_in(symbol.operand(0))
        } else if is_virtual_table(symbol) {
            if !symbol.is_declaration() && !self.virtual_tables.contains(&symbol) {
                self.virtual_tables.push(symbol);
            }
            Vec::new()
        } else {
            if self.is_host_variable(symbol) {
                symbol.set_attribute(HOST_VARIABLE, "");
            }
            let mut named = symbol.initializer().map(symbols_in).unwrap_or_default();
            named.retain(|it| it.is_variable() || !fortran::is_type_table(symbol));
            named
        };
        named.into_iter().for_each(|symbol| _ = self.reach(symbol));
        Ok(())
    }

    /// Constants, and the static locals of functions that a device runs, get copies unasked.
    fn is_host_variable(&self, variable: Value) -> bool {
        let name = variable.name();
        let static_local = name.contains('.')
            || fortran::is_saved_local(&name)
            || ["_ZZ", "_ZGV", "_ZGR"].iter().any(|start| name.starts_with(start));
        let copied =
            !variable.is_declaration() && (variable.is_constant_variable() || static_local);
        !copied && !self.declared.contains_key(&name)
    }

    /// A static local is the host's if a device runs only a lambda of its function.
    fn check_owners(&self, module: &Module) {
        for variable in module.variables().into_iter().filter(|it| self.reached.contains(it)) {
            let Some(owner) = variable.attribute(attribute::OWNER) else { continue };
            let is_run = module
                .function(&owner)
                .is_some_and(|it| self.reached.contains(&self.definition(*it)));
            if !is_run && !self.declared.contains_key(&variable.name()) {
                variable.set_attribute(HOST_VARIABLE, "");
            }
        }
    }

    /// Leaves a unit only the definitions that were reached, and says whether there are any.
    fn prune(&self, module: &Module) -> bool {
        let mut any = false;
        for symbol in symbols(module).into_iter().filter(|symbol| !symbol.is_declaration()) {
            if !self.reached.contains(&symbol) {
                continue;
            }
            any = true;
            if is_virtual_table(symbol) {
                pointer_calls::prune_table(module, symbol, |entry| {
                    self.reached.contains(&self.definition(entry))
                });
            }
            let has_entry = !symbol.is_alias()
                && (symbol.attribute(attribute::INDIRECT).is_some()
                    || symbol.attribute(attribute::KERNEL).is_some()
                    || self.declared.contains_key(&symbol.name()));
            if has_entry || !symbol.is_local() || self.exported.contains(&symbol) {
                symbol.set_linkage(Linkage::LLVMExternalLinkage);
                symbol.set_visibility(Visibility::LLVMDefaultVisibility);
            }
            symbol.set_comdat(None);
        }
        if any {
            let unreached =
                symbols(module).into_iter().filter(|symbol| !self.reached.contains(symbol));
            unreached.for_each(|symbol| discard(module, symbol));
        }
        any
    }
}

fn symbols(module: &Module) -> Vec<Value> {
    let functions = module.functions().into_iter().map(|function| *function);
    functions.chain(module.variables()).chain(module.aliases()).collect()
}

fn weakness(symbol: Value) -> u8 {
    match symbol.linkage() {
        Linkage::LLVMExternalLinkage => 0,
        Linkage::LLVMAvailableExternallyLinkage => 2,
        _ => 1,
    }
}

fn discard(module: &Module, symbol: Value) {
    if symbol.is_alias() {
        // An alias can't be a declaration, and another unit's may be the one that was reached.
        let name = symbol.name();
        symbol.set_name("");
        let stand_in = match symbol.value_type().kind() {
            ferry_llvm::TypeKind::LLVMFunctionTypeKind => {
                *module.add_function(&name, symbol.value_type())
            }
            _ => module.add_variable(&name, symbol.value_type(), 0),
        };
        symbol.replace(stand_in);
    } else if symbol.linkage() == Linkage::LLVMAppendingLinkage {
        symbol.erase();
    } else if !symbol.is_declaration() {
        make_declaration(symbol);
    }
}

fn make_declaration(symbol: Value) {
    match symbol.as_function() {
        Some(function) => function.delete_body(),
        None => symbol.set_initializer(None),
    }
    symbol.set_linkage(Linkage::LLVMExternalLinkage);
    symbol.set_comdat(None);
}
