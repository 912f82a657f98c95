//! The declarations that declarative directives refer to, wherever in the file they are: functions
//! and variables by name, the members of structs, and the calls of functions that have variants.

use super::base_names::BaseNames;
use super::calls::{Call, ConstantUse, Site};
use super::libclang::Cursor;
use super::probe::Probe;
use super::walk::{is_function, is_scope};
use crate::syntax::{Extent, Source, Tree};
use clang_sys as cx;
use ferry_directive::DirectiveKind;

/// One declaration of a function, or of a variable with static storage.
#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    /// The namespaces and classes that it is a member of, as `::outer::inner::`.
    pub qualifier: String,
    pub name_at: usize,
    /// The offset of the name in its first declaration.
    pub declared_at: usize,
    pub extent: Extent,
    /// The scope that this declaration stands in.
    scope: Extent,
    pub is_function: bool,
    pub is_member: bool,
    /// It is declared inside a function.
    pub is_local: bool,
    /// Absent in a template, and for a function's own variable.
    pub linker_name: Option<String>,
    /// A function's type and the names of its parameters.
    pub signature: String,
    pub parameters: Vec<String>,
    /// The default arguments of its last parameters.
    pub defaults: Vec<Extent>,
    /// The offset of its `constexpr` or `consteval`.
    pub constexpr_at: Option<usize>,
    /// For a function template, the offset at which its last template parameter ends.
    pub last_template_parameter: Option<usize>,
}

#[derive(Default)]
pub struct Symbols {
    all: Vec<Symbol>,
    classes: Vec<Extent>,
    /// These are known only if the file has variants. All are in the order of the text.
    pub calls: Vec<Call>,
    pub constants: Vec<ConstantUse>,
    /// What stands before the parentheses of each call through a constant pointer or a reference.
    pub constant_callees: Vec<Extent>,
    pub labels: Vec<usize>,
    /// The offsets just after the braces that open them.
    pub lambda_bodies: Vec<usize>,
}

impl Symbols {
    pub(super) fn new(
        root: Cursor,
        source: &Source,
        tree: &Tree,
        probe: &Probe,
        names: &BaseNames,
    ) -> Self {
        use DirectiveKind::{
            BeginDeclareTarget, BeginDeclareVariant, DeclareMapper, DeclareTarget, DeclareVariant,
        };
        let has = |kinds: &[DirectiveKind]| {
            tree.constructs.iter().any(|it| kinds.contains(&it.directive.kind()))
        };
        let mut collector = Collector {
            source,
            tree,
            probe,
            names,
            needs_calls: has(&[DeclareVariant, BeginDeclareVariant]),
            needs_parameters: tree
                .of_kind(DirectiveKind::DeclareSimd)
                .any(|it| !source.place(it.pragma.start).is_system),
            symbols: Self::default(),
        };
        if collector.needs_calls
            || has(&[DeclareTarget, BeginDeclareTarget, DeclareMapper])
            || collector.needs_parameters
        {
            let file = Scope {
                qualifier: "::",
                extent: source.whole(),
                in_template: false,
                in_class: false,
                in_function: false,
                site: Site::default(),
            };
            collector.scope(root, file);
        }
        collector
            .symbols
            .calls
            .sort_by_key(|call| (call.extent.start, std::cmp::Reverse(call.extent.end)));
        collector.symbols.calls.dedup_by_key(|call| call.extent);
        collector.symbols.constants.sort_by_key(|used| used.name);
        collector.symbols.constants.dedup_by_key(|used| used.name);
        collector.symbols.constant_callees.sort_unstable();
        collector.symbols.constant_callees.dedup();
        collector.symbols.lambda_bodies.sort_unstable();
        collector.symbols.lambda_bodies.dedup();
        collector.symbols
    }

    /// In the order of the text.
    pub fn all(&self) -> &[Symbol] {
        &self.all
    }

    /// Every declaration of what a name, perhaps qualified, means at an offset. Where no enclosing
    /// scope declares it, a `using` directive must have brought it in.
    pub fn look_up(&self, written: &str, offset: usize) -> Vec<&Symbol> {
        let written: String = written.split_whitespace().collect();
        let suffix = format!("::{}", written.trim_start_matches("::"));
        let named = self
            .all
            .iter()
            .filter(|it| suffix.ends_with(&it.name) && it.full_name().ends_with(&suffix));
        let named: Vec<_> = named.filter(|it| !it.is_local || it.scope.contains(offset)).collect();
        let nearness =
            |it: &&&Symbol| (it.scope.contains(offset).then_some(it.scope.start), it.name_at);
        let Some(nearest) = named.iter().filter(|it| it.name_at < offset).max_by_key(nearness)
        else {
            return Vec::new();
        };
        let is_same =
            |it: &&Symbol| (&it.qualifier, it.is_local) == (&nearest.qualifier, nearest.is_local);
        named.iter().copied().filter(is_same).collect()
    }

    /// The innermost that is no lambda.
    pub fn function_around(&self, offset: usize) -> Option<&Symbol> {
        self.all.iter().rfind(|it| it.is_function && it.extent.contains(offset))
    }

    /// The innermost.
    pub fn class_around(&self, offset: usize) -> Option<Extent> {
        self.classes.iter().copied().filter(|it| it.contains(offset)).max_by_key(|it| it.start)
    }
}

impl Symbol {
    pub fn full_name(&self) -> String {
        format!("{}{}", self.qualifier, self.name)
    }
}

pub(super) struct Collector<'a> {
    pub source: &'a Source,
    tree: &'a Tree,
    pub probe: &'a Probe,
    names: &'a BaseNames,
    needs_calls: bool,
    needs_parameters: bool,
    pub symbols: Symbols,
}

#[derive(Clone, Copy)]
struct Scope<'s> {
    qualifier: &'s str,
    extent: Extent,
    in_template: bool,
    in_class: bool,
    in_function: bool,
    site: Site,
}

impl Collector<'_> {
    pub fn extent(&self, cursor: Cursor) -> Extent {
        let (start, end) = cursor.range();
        Extent::new(self.probe.nearest_origin(start), self.probe.nearest_origin(end))
    }

    fn scope(&mut self, parent: Cursor, scope: Scope) {
        let children = parent.children();
        for (index, &cursor) in children.iter().enumerate() {
            let extent = self.extent(cursor);
            let holds_directive = !self.tree.within(extent).is_empty();
            let is_system = self.source.place(extent.start).is_system && !holds_directive;
            let is_wanted = !is_system || self.names.occur_in(extent);
            if is_scope(cursor) && cursor.kind() != cx::CXCursor_UnexposedDecl {
                let is_linkage = cursor.kind() == cx::CXCursor_LinkageSpec;
                if is_wanted || is_linkage {
                    self.inner_scope(cursor, extent, scope);
                }
                continue;
            }
            let is_variable = cursor.kind() == cx::CXCursor_VarDecl && cursor.has_global_storage();
            if is_variable || is_function(cursor) {
                self.symbol(cursor, extent, scope, is_system);
            }
            let site = match self.needs_calls {
                true => self.note(cursor, parent, index + 1 == children.len(), scope.site),
                false => scope.site,
            };
            if holds_directive
                || cursor.kind() == cx::CXCursor_DeclStmt
                || (self.needs_calls && (is_wanted || scope.in_function))
            {
                let is_block = cursor.kind() == cx::CXCursor_CompoundStmt;
                let extent = if is_block { extent } else { scope.extent };
                let in_template =
                    scope.in_template || cursor.kind() == cx::CXCursor_FunctionTemplate;
                let in_function = scope.in_function || is_block;
                self.scope(cursor, Scope { extent, in_template, in_function, site, ..scope });
            }
        }
    }

    fn inner_scope(&mut self, cursor: Cursor, extent: Extent, outer: Scope) {
        if cursor.kind() == cx::CXCursor_LinkageSpec {
            return self.scope(cursor, outer);
        }
        let in_class = cursor.kind() != cx::CXCursor_Namespace;
        let is_template = matches!(
            cursor.kind(),
            cx::CXCursor_ClassTemplate | cx::CXCursor_ClassTemplatePartialSpecialization
        );
        if in_class {
            self.symbols.classes.push(extent);
        }
        let qualifier = match cursor.spelling() {
            name if name.is_empty() => outer.qualifier.to_owned(),
            name => format!("{}{name}::", outer.qualifier),
        };
        let in_template = outer.in_template || is_template;
        self.scope(
            cursor,
            Scope {
                qualifier: &qualifier,
                extent,
                in_template,
                in_class,
                site: Site::default(),
                ..outer
            },
        );
    }

    fn symbol(&mut self, cursor: Cursor, extent: Extent, scope: Scope, is_system: bool) {
        let is_function = is_function(cursor);
        // A member of a class template may be defined outside it.
        let is_templated = scope.in_template
            || self.source.spelling(self.source.token_at(extent.start)) == "template";
        let has_linker_name = !is_templated && !is_system && cursor.has_linkage();
        let children = if is_function && (self.needs_calls || self.needs_parameters) {
            cursor.children()
        } else {
            Vec::new()
        };
        let is_template_parameter = |child: &&Cursor| {
            matches!(
                child.kind(),
                cx::CXCursor_TemplateTypeParameter
                    | cx::CXCursor_NonTypeTemplateParameter
                    | cx::CXCursor_TemplateTemplateParameter
            )
        };
        let last_template_parameter =
            children.iter().rfind(is_template_parameter).map(|it| self.extent(*it).end);
        let name_at = self.probe.nearest_origin(cursor.offset());
        let mut specifiers =
            self.source.outermost(self.source.tokens_of(Extent::new(extent.start, name_at)));
        let constexpr =
            specifiers.find(|&it| matches!(self.source.spelling(it), "constexpr" | "consteval"));
        let parameters = children.into_iter().filter(|child| child.kind() == cx::CXCursor_ParmDecl);
        let default = |parameter: Cursor| {
            let value = self.extent(parameter.children().pop()?);
            let first = self.source.token_at(value.start);
            (self.source.spelling(first.wrapping_sub(1)) == "=").then_some(value)
        };
        let defaults = parameters.clone().filter_map(default).collect();
        self.symbols.all.push(Symbol {
            defaults,
            name: cursor.spelling(),
            qualifier: scope.qualifier.to_owned(),
            name_at,
            constexpr_at: constexpr.map(|token| self.source.tokens[token].extent.start),
            last_template_parameter,
            declared_at: self.probe.nearest_origin(cursor.first_declaration().offset()),
            extent,
            scope: scope.extent,
            is_function,
            is_member: scope.in_class,
            is_local: scope.in_function,
            linker_name: has_linker_name.then(|| cursor.linker_name()),
            signature: if self.needs_calls {
                cursor.clang_type().unqualified_spelling()
            } else {
                String::new()
            },
            parameters: parameters.map(Cursor::spelling).collect(),
        });
    }
}
