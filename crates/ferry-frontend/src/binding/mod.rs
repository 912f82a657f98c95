//! What the names in and around directives mean, as libclang binds them.
//!
//! Only functions that hold a directive are looked into. The result is plain data, keyed by
//! extents of the preprocessed text.

mod base_names;
mod bodies;
mod builtins;
mod calls;
mod libclang;
mod probe;
mod symbols;
mod types;
mod walk;

pub use builtins::nvptx_builtin_types;
pub use calls::{Call, Site};
pub use symbols::{Symbol, Symbols};
pub use types::{Type, TypeKind};

pub use libclang::libclang_version;

use crate::syntax::{Extent, Source, Tree};
use crate::{Language, Options};
use base_names::BaseNames;
use ferry_diagnostic::Diagnostic;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(usize);

#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub kind: VariableKind,
    pub ty: Rc<Type>,
    pub is_reference: bool,
    /// A function parameter pack.
    pub is_pack: bool,
    /// Declared `thread_local`, which is not the same as `threadprivate`.
    pub is_thread_local: bool,
    /// Its declaration asks for an alignment, which its type may lack.
    pub is_aligned: bool,
    /// It is `const`, and its value is known before the program runs.
    pub is_constant: bool,
    /// The offset of that keyword in its declaration.
    pub constexpr_at: Option<usize>,
    /// The capture list of a lambda names it.
    pub is_in_capture_list: bool,
    /// It leads to a variable-length array, and its type is taken from an expression.
    pub has_deduced_bounds: bool,
    /// The offset of the name in its first declaration.
    pub declared_at: usize,
    /// That of a local reference, without the `=` or brackets.
    pub initializer: Option<Extent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    /// An automatic variable or a parameter.
    Local,
    /// A name in a structured binding.
    Binding,
    StaticLocal,
    /// A variable of a file or namespace, or a static member.
    Global,
    /// A data member of `*this`, written `m` or `this->m`.
    Member,
    /// What a clause lists as `Base<T>::m` or `pi<T>`: a static variable or a member of `*this`.
    Unresolved,
    /// `this` itself, or the object of a member function that is called without one.
    This,
}

/// One mention of a variable, in code or in a directive.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// The name with all that qualifies it: `ns::g`, `this->m`.
    pub extent: Extent,
    pub variable: VariableId,
    /// Whether it is known that nothing but a scalar's value is taken here.
    pub only_reads: bool,
}

/// What is known of an expression in a construct or a directive, before any conversion.
#[derive(Debug)]
pub struct Expression {
    pub ty: Rc<Type>,
    /// The value, for a constant in a directive.
    pub value: Option<i64>,
    pub is_bit_field: bool,
}

/// A function or lambda that holds a directive.
#[derive(Debug)]
pub struct Function {
    pub extent: Extent,
    /// A lambda has the name of the function around it.
    pub name: String,
    pub is_lambda: bool,
}

/// A transfer of control between two offsets.
#[derive(Clone, Copy, Debug)]
pub struct Jump {
    /// `return`, `break`, `continue`, `goto` or `case`.
    pub keyword: &'static str,
    pub at: usize,
    /// The start of the function, loop, `switch` or label at the other end.
    pub partner: usize,
}

/// One declarator of a variable with static storage.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    /// That variable's [`Variable::declared_at`].
    pub first: usize,
    /// From the specifiers, which it may share with other declarators, to its own end.
    pub extent: Extent,
    pub name: usize,
}

#[derive(Default)]
pub struct Bindings {
    variables: Vec<Variable>,
    /// In the order of the text.
    uses: Vec<Use>,
    expressions: HashMap<Extent, Expression>,
    /// The types of `declare reduction`, by their first offset.
    named_types: HashMap<usize, Rc<Type>>,
    /// Outer ones first.
    functions: Vec<Function>,
    /// Those in and around constructs.
    pub lambdas: BTreeSet<Extent>,
    /// In the order of the text.
    jumps: Vec<Jump>,
    gotos: Vec<Jump>,
    /// Where the declarations that stand as statements start.
    pub declaration_statements: HashSet<usize>,
    pub declarations: Vec<Declaration>,
    pub symbols: Symbols,
    /// The offsets of names that may turn out to be members of a dependent base, in order.
    possible_members: Vec<usize>,
    has_uncapturable_names: bool,
}

fn jumps_in(jumps: &[Jump], extent: Extent) -> &[Jump] {
    let before = |offset| jumps.partition_point(|jump| jump.at < offset);
    &jumps[before(extent.start)..before(extent.end.max(extent.start))]
}

impl Bindings {
    pub fn new(source: &Source, tree: &Tree, options: &Options) -> Result<Self, Vec<Diagnostic>> {
        let names = BaseNames::new(source, tree);
        let mut bodies = bodies::needless(source, tree);
        bodies.retain(|body| !names.occur_in(*body));
        // The search for bodies only guesses, so errors are taken from the whole text.
        Self::without(&bodies, &names, source, tree, options).or_else(|errors| {
            match bodies.is_empty() {
                true => Err(errors),
                false => Self::without(&[], &names, source, tree, options),
            }
        })
    }

    fn without(
        left_out: &[Extent],
        names: &BaseNames,
        source: &Source,
        tree: &Tree,
        options: &Options,
    ) -> Result<Self, Vec<Diagnostic>> {
        let probe = probe::Probe::new(source, tree, left_out);
        let language = match options.language {
            Language::C => "cpp-output",
            Language::Cxx => "c++-cpp-output",
        };
        let mut arguments: Vec<&str> = options.clang_arguments.iter().map(String::as_str).collect();
        arguments.extend(["-w", "-fspell-checking", "-fbracket-depth=2048", "-x", language]);
        let unit = libclang::Unit::parse(&probe.text, &arguments)
            .map_err(|cause| vec![Diagnostic::error(cause).help("run `ferry doctor`")])?;
        let mut bindings = walk::walk(unit.root(), source, tree, &probe);
        let errors = unit.errors();
        if errors.is_empty() {
            bindings.symbols = Symbols::new(unit.root(), source, tree, &probe, names);
            return Ok(bindings);
        }
        let misplaced = bindings.misplaced_directives(source, tree);
        let report = |(offset, message): (usize, String)| {
            let at = probe.nearest_origin(offset);
            // In C, the probe's `else` cannot take a declaration.
            let before = tree
                .within(Extent::new(0, at))
                .last()
                .filter(|it| it.statement.is_some_and(|it| it.start == at));
            match before.filter(|_| message == "expected expression") {
                Some(construct) => construct.followed_by_declaration(source),
                None => source.error(at, message),
            }
        };
        let is_first = |misplaced: &&(usize, _)| misplaced.0 <= probe.nearest_origin(errors[0].0);
        match misplaced.first().filter(is_first) {
            Some(_) => Err(misplaced.into_iter().map(|(_, error)| error).collect()),
            None => Err(errors.into_iter().map(report).collect()),
        }
    }

    /// Executable directives outside any function, whose probes are syntax errors.
    fn misplaced_directives(&self, source: &Source, tree: &Tree) -> Vec<(usize, Diagnostic)> {
        use ferry_directive::Association::{Block, Loop, Separating, Standalone};
        let constructs = tree.outermost_within(source.whole());
        constructs
            .filter(|c| matches!(c.directive.association(), Block | Loop | Separating | Standalone))
            .filter(|construct| self.function_at(construct.pragma.start).is_none())
            .map(|construct| {
                let message =
                    format!("`{}` must be inside a function", construct.directive.spelling());
                let name = construct.locate(construct.directive.name);
                (construct.pragma.start, source.error(name.start, message))
            })
            .collect()
    }

    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.0]
    }

    /// The uses that start in `extent`, in the order of the text.
    pub fn uses(&self, extent: Extent) -> &[Use] {
        let before = |offset| self.uses.partition_point(|used| used.extent.start < offset);
        &self.uses[before(extent.start)..before(extent.end.max(extent.start))]
    }

    /// The jumps whose keywords are in `extent`.
    pub fn jumps_from(&self, extent: Extent) -> &[Jump] {
        jumps_in(&self.jumps, extent)
    }

    pub fn gotos_from(&self, extent: Extent) -> &[Jump] {
        jumps_in(&self.gotos, extent)
    }

    /// Whether there is a structured binding, or a variable with deduced bounds.
    pub fn has_uncapturable_names(&self) -> bool {
        self.has_uncapturable_names
    }

    /// Whether the code may use members of `*this` that [`Self::uses`] lacks.
    pub fn may_hide_members(&self, extent: Extent) -> bool {
        let first = self.possible_members.partition_point(|&at| at < extent.start);
        self.possible_members.get(first).is_some_and(|&at| at < extent.end)
    }

    /// The variable that all of `extent` names.
    pub fn variable_at(&self, extent: Extent) -> Option<VariableId> {
        self.uses(extent).first().filter(|used| used.extent == extent).map(|used| used.variable)
    }

    /// Nothing if `extent` is not exactly one expression.
    pub fn expression(&self, extent: Extent) -> Option<&Expression> {
        self.expressions.get(&extent)
    }

    pub fn named_type(&self, extent: Extent) -> Option<&Type> {
        self.shared_named_type(extent).map(|ty| &**ty)
    }

    pub fn shared_named_type(&self, extent: Extent) -> Option<&Rc<Type>> {
        self.named_types.get(&extent.start)
    }

    /// The innermost function or lambda around a directive at `offset`.
    pub fn function_at(&self, offset: usize) -> Option<&Function> {
        let started = self.functions.partition_point(|function| function.extent.start <= offset);
        self.functions[..started].iter().rfind(|function| function.extent.contains(offset))
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }
}
