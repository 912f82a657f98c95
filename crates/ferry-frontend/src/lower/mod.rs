//! Writes the plain source: the user's text, with each construct replaced by marker calls.
//!
//! A directive is split into leaves. [`Lowering::leaf`] picks the lowering of the outermost one,
//! which calls [`Lowering::inner`] where the next leaf, or the user's statement, belongs.

mod allocate;
mod atomic;
mod captures;
mod conditional;
mod copies;
mod declared_types;
mod groupprivate;
mod informational;
mod loops;
mod markers;
mod reductions;
mod regions;
mod rules;
mod sharing;
mod simd_functions;
mod synchronization;
mod target;
mod tasks;
mod text;
mod threadprivate;
mod variables;
mod variants;

use crate::binding::{Bindings, VariableId};
use crate::emit::{Code, Output, call};
use crate::syntax::{Construct, Extent, Source, Tree};
use crate::{Language, Options, Outcome, Rewritten};
use ferry_diagnostic::Diagnostic;
use ferry_directive::{Clause, ClauseKind, Directive, DirectiveKind, Leaf, Span};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

const C_SUPPORT: &[&str] =
    &[include_str!("../../support/offload.h"), include_str!("../../support/tasks.h")];
const CXX_SUPPORT: &[&str] = &[
    include_str!("../../support/objects.hpp"),
    include_str!("../../support/offload.hpp"),
    include_str!("../../support/tasks.hpp"),
];

pub fn lower(
    source: &Source,
    tree: &Tree,
    bindings: &Bindings,
    options: &Options,
) -> Result<Rewritten, Vec<Diagnostic>> {
    let mut lowering = Lowering {
        source,
        tree,
        bindings,
        options,
        out: Output::new(source),
        regions: Vec::new(),
        privates: Vec::new(),
        alignments: Vec::new(),
        witnesses: Vec::new(),
        bounds: Vec::new(),
        object: None,
        league_stamps: None,
        league_copies: Vec::new(),
        relocated: HashMap::new(),
        threadprivate: HashSet::new(),
        serial_uses: RefCell::default(),
        hoisted: Vec::new(),
        assumed: Vec::new(),
        edits: BTreeMap::new(),
        declared: target::Declared::default(),
        mappers: target::Mappers::new(tree),
        variants: variants::Variants::default(),
        diagnostics: Vec::new(),
    };
    lowering.prepare();
    lowering.file();
    let variants = lowering.finish_variant_table();
    let Lowering { out, diagnostics, .. } = lowering;
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(diagnostics);
    }
    Ok(Rewritten { text: out.finish(), warnings: diagnostics, variants })
}

pub struct Lowering<'a> {
    source: &'a Source,
    tree: &'a Tree,
    bindings: &'a Bindings,
    options: &'a Options,
    out: Output<'a>,
    /// The leaves being lowered, outermost first.
    regions: Vec<Region>,
    /// The private copies in scope, outermost first.
    privates: Vec<Private>,
    /// The constants in scope that hold the alignments which variables' declarations ask for.
    alignments: Vec<(VariableId, Code)>,
    /// The expressions in scope that have the types of reduction variables.
    witnesses: Vec<(VariableId, Code)>,
    /// The variable-length array types whose bounds every body must capture.
    bounds: Vec<Code>,
    /// What stands for `this` where a body can't capture it.
    object: Option<Code>,
    /// For each `conditional` variable of a `distribute`, the last iteration that assigned it.
    league_stamps: Option<Code>,
    /// The objects that the next `teams` region constructs for its kernel.
    league_copies: Vec<target::Constructed>,
    /// The variables that `allocate` directives have moved.
    relocated: HashMap<VariableId, Private>,
    /// The offsets of the first declarations of `threadprivate` variables.
    threadprivate: HashSet<usize>,
    /// Where a function or kernel uses a loop's variable outside its loops, once that was asked.
    serial_uses: RefCell<HashMap<(VariableId, Extent), Vec<usize>>>,
    /// Clause expressions that were evaluated ahead of their construct, and what holds each value.
    hoisted: Vec<(Extent, Code)>,
    /// The values that arguments which depend on a template's parameters have in this branch.
    assumed: Vec<(Extent, i64)>,
    /// Replacements in the user's text, made when it is copied. An empty extent inserts.
    edits: BTreeMap<Extent, String>,
    declared: target::Declared,
    mappers: target::Mappers<'a>,
    variants: variants::Variants<'a>,
    diagnostics: Vec<Diagnostic>,
}

/// A leaf that is being lowered.
struct Region {
    leaf: Leaf,
    /// The index of its construct.
    construct: usize,
    /// Where a `cancel` of this region jumps to, if it holds one.
    cancel_label: Option<Code>,
    doacross: Option<loops::Doacross>,
    /// Of a `target` region: the scalars that a lambda may have captured, each with a flag that tells.
    captured: Vec<(VariableId, Code)>,
}

/// A private copy of a variable.
struct Private {
    variable: VariableId,
    /// What uses of the variable are rewritten to.
    spelling: Code,
    /// How many regions were open when it was made.
    depth: usize,
}

/// One leaf of a directive, with those inside it.
#[derive(Clone, Copy)]
struct Step<'s> {
    construct: &'s Construct,
    /// The construct's own directive, or the variant that stands for it.
    directive: &'s Directive,
    leaf: &'s Leaf,
    inner_leaves: &'s [Leaf],
}

impl<'s> Step<'s> {
    fn clause(self, kind: ClauseKind) -> Option<&'s Clause> {
        self.leaf.clause(kind)
    }

    fn has(self, kind: ClauseKind) -> bool {
        self.clause(kind).is_some()
    }

    fn next(self) -> Option<Self> {
        let (leaf, inner_leaves) = self.inner_leaves.split_first()?;
        Some(Self { leaf, inner_leaves, ..self })
    }

    /// The user's statement, which is empty for a directive that takes none.
    fn statement(self) -> Extent {
        let end = self.construct.pragma.end;
        self.construct.statement.unwrap_or(Extent::new(end, end))
    }
}

impl Lowering<'_> {
    /// Collects the edits that directives make to text before them.
    fn prepare(&mut self) {
        self.remove_register_keywords();
        self.collect_threadprivate();
        self.check_groupprivate();
        self.align_static_variables();
        self.make_constants_static();
        self.check_assumption_ranges();
        self.collect_declarations();
        self.unfold_references();
        self.collect_variants();
    }

    fn file(&mut self) {
        // The first line marker names the main file, so it comes before the support header's.
        let whole = self.source.whole();
        let first_line = self.source.bytes(whole).split(|&byte| byte == b'\n').next();
        if let Some(marker) = first_line.filter(|line| line.starts_with(b"# ")) {
            self.out.lines(&self.source.text(Extent::new(0, marker.len())));
        }
        self.out.lines(&format!("# 1 \"{}\" 3\n", crate::SUPPORT_FILE));
        self.out.lines(if self.is_cxx() { "extern \"C\" {\n" } else { "" });
        self.out.lines(include_str!("../../support/markers.h"));
        self.out.lines(&markers::declarations());
        C_SUPPORT.iter().for_each(|header| self.out.lines(header));
        if self.is_cxx() {
            self.out.lines("}\n");
            CXX_SUPPORT.iter().for_each(|header| self.out.lines(header));
        }
        self.code(whole);
        self.write_declarations();
    }

    /// Lowers a construct. An error is recorded, so that those of later constructs are found too.
    fn construct(&mut self, construct: &Construct) {
        let anchor = self.out.anchor(construct.pragma.start);
        let (regions, privates) = (self.regions.len(), self.privates.len());
        let hoisted = self.hoisted.len();
        if let Err(error) = self.directive(construct, &construct.directive) {
            self.report(*error);
        }
        self.regions.truncate(regions);
        self.privates.truncate(privates);
        self.hoisted.truncate(hoisted);
        self.out.anchor(anchor);
    }

    /// Lowers `construct` as if `directive`, whose spans are in the same text, were its directive.
    fn directive(&mut self, construct: &Construct, directive: &Directive) -> Outcome {
        if let Some(depth) = self.unknown_depth(construct, directive) {
            return self.for_each_depth(construct, directive, depth);
        }
        let leaves = directive.leaves(&construct.text);
        let Some((leaf, inner_leaves)) = leaves.split_first() else { return Ok(()) };
        self.step(Step { construct, directive, leaf, inner_leaves })
    }

    fn step(&mut self, step: Step) -> Outcome {
        let (leaf, construct) = (step.leaf.clone(), step.construct.index);
        self.regions.push(Region {
            leaf,
            construct,
            cancel_label: None,
            doacross: None,
            captured: Vec::new(),
        });
        self.check(step)?;
        self.with_declared_types(step, |this, step| {
            this.with_capturable_names(step, Self::leaf_after_nowait)
        })?;
        self.regions.pop();
        Ok(())
    }

    /// The argument of `nowait` has the value that it had when the construct was met.
    fn leaf_after_nowait(&mut self, step: Step) -> Outcome {
        let Some(span) = step.clause(ClauseKind::Nowait).and_then(Clause::expression) else {
            return self.leaf(step);
        };
        self.block(|this| {
            let value = this.operand(step.construct, span).choose(1, 0);
            let value = this.out.local("nowait", "__attribute__((__unused__)) const int", value);
            this.hoisted.push((step.construct.locate(span), value));
            this.leaf(step)
        })
    }

    /// The one place where a kind of construct meets its lowering. A lowering of an executable
    /// directive writes exactly one statement.
    fn leaf(&mut self, step: Step) -> Outcome {
        match step.leaf.kind {
            DirectiveKind::Parallel => self.parallel(step),
            DirectiveKind::Teams => self.teams(step),
            DirectiveKind::For | DirectiveKind::Distribute | DirectiveKind::Simd => {
                self.loop_construct(step)
            }
            DirectiveKind::Loop => self.generic_loop(step),
            DirectiveKind::Tile
            | DirectiveKind::Stripe
            | DirectiveKind::Reverse
            | DirectiveKind::Interchange => self.transformed_nest(step),
            DirectiveKind::Fuse => self.fuse(step),
            DirectiveKind::Split => self.split(step),
            DirectiveKind::Unroll => self.unroll(step),
            DirectiveKind::Sections => self.sections(step),
            DirectiveKind::Single => self.single(step),
            DirectiveKind::Scope => self.scope(step),
            DirectiveKind::Masked => self.masked(step),
            DirectiveKind::Critical => self.critical(step),
            DirectiveKind::Ordered => self.ordered(step),
            DirectiveKind::Atomic => self.atomic(step),
            DirectiveKind::Flush => self.flush(step),
            DirectiveKind::Barrier => {
                self.barrier(step, synchronization::BarrierKind::Explicit);
                Ok(())
            }
            DirectiveKind::Cancel | DirectiveKind::CancellationPoint => self.cancel(step),
            DirectiveKind::Task => self.task(step),
            DirectiveKind::Taskloop => self.taskloop(step),
            DirectiveKind::Taskgroup => self.taskgroup(step),
            DirectiveKind::Taskgraph => self.taskgraph(step),
            DirectiveKind::Taskwait => self.taskwait(step),
            DirectiveKind::Taskyield => self.taskyield(step),
            DirectiveKind::Depobj => self.depobj(step),
            DirectiveKind::Threadprivate => self.threadprivate(step),
            DirectiveKind::Allocate => self.allocate(step),
            DirectiveKind::Assume => self.assume(step),
            DirectiveKind::Error => self.error_directive(step),
            DirectiveKind::Nothing if step.construct.statement.is_some() => self.inner(step),
            DirectiveKind::DeclareSimd => self.declare_simd(step),
            DirectiveKind::DeclareReduction => self.declare_reduction(step),
            DirectiveKind::Metadirective => self.metadirective(step),
            DirectiveKind::DeclareVariant | DirectiveKind::BeginDeclareVariant => {
                self.declare_variant(step)
            }
            DirectiveKind::Dispatch => self.dispatch(step),
            DirectiveKind::Target => self.with_settled_teams(step, Self::target),
            DirectiveKind::TargetData => self.target_data(step),
            DirectiveKind::TargetEnterData => self.move_data(step, "__ferry_data_enter"),
            DirectiveKind::TargetExitData => self.move_data(step, "__ferry_data_exit"),
            DirectiveKind::TargetUpdate => self.move_data(step, "__ferry_data_update"),
            DirectiveKind::Interop => self.interop(step),
            DirectiveKind::DeclareMapper => self.declare_mapper(step),
            DirectiveKind::BeginDeclareTarget
            | DirectiveKind::EndDeclareTarget
            | DirectiveKind::DeclareTarget
            | DirectiveKind::EndDeclareVariant
            | DirectiveKind::Assumes
            | DirectiveKind::Groupprivate
            | DirectiveKind::BeginAssumes
            | DirectiveKind::EndAssumes
            | DirectiveKind::Nothing
            | DirectiveKind::Requires => Ok(()),
            kind => {
                let message = format!("`{}` is not supported yet", kind.name());
                Err(self.error(step.construct, step.directive.name, message).into())
            }
        }
    }

    /// Writes what the leaf applies to: the next leaf, or else the user's statement.
    fn inner(&mut self, step: Step) -> Outcome {
        match step.next() {
            Some(next) => self.step(next),
            None => self.user_block(step.statement()),
        }
    }

    /// Writes the user's code in braces.
    fn user_block(&mut self, extent: Extent) -> Outcome {
        self.block(|this| {
            this.code(extent);
            Ok(())
        })
    }

    /// Writes `{ ... }`. Private copies made inside end with it.
    fn block<T>(&mut self, contents: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let (privates, alignments) = (self.privates.len(), self.alignments.len());
        let witnesses = self.witnesses.len();
        self.out.write("{");
        let result = contents(self)?;
        self.out.write("}");
        self.privates.truncate(privates);
        self.alignments.truncate(alignments);
        self.witnesses.truncate(witnesses);
        Ok(result)
    }

    /// Writes `if (condition) { ... }`.
    fn when(&mut self, condition: &Code, contents: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.out.write(format_args!("if ({condition})"));
        self.block(contents)
    }

    /// Writes `else { ... }`.
    fn otherwise(&mut self, contents: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.out.write("else");
        self.block(contents)
    }

    /// Writes a loop whose counter runs from 0 to just below `count`.
    fn repeat(&mut self, count: &Code, body: impl FnOnce(&mut Self, Code) -> Outcome) -> Outcome {
        self.block(|this| {
            let counter = this.out.count_to(count);
            this.block(|this| body(this, counter))
        })
    }

    /// Writes the body of the marker whose call was the last statement. Clang makes it a function.
    ///
    /// This pragma is no promised interface, so it appears nowhere else.
    fn body(&mut self, contents: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.out.pragma("clang __debug captured");
        self.block(|this| {
            this.capture_bounds();
            let construct = this.regions.last().map(|it| &this.tree.constructs[it.construct]);
            let marker = construct.and_then(|it| this.context_marker(it.pragma.start));
            marker.into_iter().for_each(|marker| this.out.statement(marker));
            contents(this)
        })?;
        // Clang marks a captured constant as used at the next full expression, which must be in its scope.
        self.out.statement("(void)0");
        Ok(())
    }

    /// Writes a function of pointers that captures nothing, and gives its address.
    fn helper_function(
        &mut self,
        parameters: usize,
        contents: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome<Code> {
        let function = self.out.local("function", "void *", call!("__ferry_function", parameters));
        let bounds = std::mem::take(&mut self.bounds);
        self.body(contents)?;
        self.bounds = bounds;
        Ok(function)
    }

    fn typed_parameter(&mut self, index: usize, pointee: &Code) -> Code {
        let ty = pointee.pointer_type();
        self.out.local("parameter", &ty, call!("__ferry_pointer_parameter", index).cast(&ty))
    }

    /// The `loc` operand of a marker.
    fn location(&self, construct: &Construct) -> Code {
        let place = self.source.place(construct.pragma.start).location();
        let function = self.bindings.function_at(construct.pragma.start);
        let function = function.map_or("", |function| &function.name);
        let file = self.options.prefixes.apply(&place.file);
        Code::string(&format!(";{file};{function};{};{};;", place.line, place.column))
    }

    fn is_in_target(&self) -> bool {
        self.regions.iter().any(|region| region.leaf.kind == DirectiveKind::Target)
    }

    fn is_cxx(&self) -> bool {
        self.options.language == Language::Cxx
    }

    /// An error at a part of a directive.
    fn error(&self, construct: &Construct, span: Span, message: impl Into<String>) -> Diagnostic {
        self.source.error(construct.locate(span).start, message)
    }

    /// Records an error or a warning once, though its code may be written several times.
    fn report(&mut self, diagnostic: Diagnostic) {
        if !self.diagnostics.contains(&diagnostic) {
            self.diagnostics.push(diagnostic);
        }
    }
}
