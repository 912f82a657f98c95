//! `declare target` and `requires`. What they say travels as `import::declarations` describes.

use crate::Outcome;
use crate::binding::{Symbol, Variable};
use crate::emit::Code;
use crate::import::declarations::{ANNOTATION, VARIABLE};
use crate::lower::Lowering;
use crate::syntax::{Construct, Extent};
use ferry_directive::{ClauseKind, DirectiveKind, Keyword};
use std::collections::HashMap;

#[derive(Default)]
pub(in crate::lower) struct Declared {
    /// For each variable, by its first declaration, whether it is `link`.
    variables: HashMap<usize, bool>,
    statements: Vec<String>,
}

const UNIFIED_MEMORY: &str = "requires unified_shared_memory";

impl Declared {
    pub(super) fn has_unified_memory(&self) -> bool {
        self.statements.iter().any(|statement| statement == UNIFIED_MEMORY)
    }

    /// Whether a variable is `link`, if it is `declare target` at all.
    pub(super) fn link_of(&self, variable: &Variable) -> Option<bool> {
        self.variables.get(&variable.declared_at).copied()
    }
}

impl Lowering<'_> {
    /// Reads all such directives, since each bears on the whole file.
    pub(in crate::lower) fn collect_declarations(&mut self) {
        let mut open: Vec<&Construct> = Vec::new();
        for construct in &self.tree.constructs {
            let result = match construct.directive.kind() {
                DirectiveKind::BeginDeclareTarget => {
                    open.push(construct);
                    Ok(())
                }
                DirectiveKind::EndDeclareTarget => self.declare_range(open.pop(), construct),
                DirectiveKind::DeclareTarget => self.declare_lists(construct),
                DirectiveKind::DeclareSimd => {
                    let statement = self.simd_statement(construct);
                    self.declared.statements.extend(statement);
                    Ok(())
                }
                DirectiveKind::Requires => self.require(construct),
                _ => Ok(()),
            };
            result.unwrap_or_else(|error| self.report(*error));
        }
        for construct in open {
            let message = "this `declare target` has no `end declare target`";
            self.report(self.error(construct, construct.directive.name, message));
        }
    }

    pub(in crate::lower) fn write_declarations(&mut self) {
        if !self.declared.statements.is_empty() {
            let text = Code::string(&self.declared.statements.join("\n"));
            let specifiers = if self.is_cxx() { "extern \"C\" const char" } else { "const char" };
            self.out.define(specifiers, &Code::new(VARIABLE).index(""), text);
        }
    }

    fn declare_range(&mut self, begin: Option<&Construct>, end: &Construct) -> Outcome {
        let message = "this `end declare target` has no `declare target` before it";
        let begin = begin.ok_or_else(|| self.error(end, end.directive.name, message))?;
        let range = begin.pragma.to(end.pragma);
        for symbol in self.bindings.symbols.all().iter().filter(|it| range.contains(it.name_at)) {
            // A range often holds an `#include`, whose variables are the host library's.
            if !symbol.is_local && !self.source.place(symbol.name_at).is_system {
                self.declare_symbol(begin, symbol, false);
            }
        }
        Ok(())
    }

    fn declare_lists(&mut self, construct: &Construct) -> Outcome {
        for clause in &construct.directive.clauses {
            for item in clause.items() {
                let name = item.base.of(&construct.text);
                let template = name.split('<').next().unwrap_or_default();
                let symbols = self.bindings.symbols.look_up(template, construct.pragma.start);
                let message = match symbols.first() {
                    _ if !item.accessors.is_empty() => {
                        "`declare target` takes whole variables and functions".into()
                    }
                    None => format!("`{name}` is not a function or a variable with static storage"),
                    Some(first) if first.is_function && clause.kind != ClauseKind::Enter => {
                        format!(
                            "`{}` takes variables, and `{name}` is a function",
                            clause.kind.name()
                        )
                    }
                    Some(_) => {
                        let is_link = clause.kind == ClauseKind::Link;
                        symbols
                            .into_iter()
                            .for_each(|symbol| self.declare_symbol(construct, symbol, is_link));
                        continue;
                    }
                };
                return Err(self.error(construct, item.span, message).into());
            }
        }
        Ok(())
    }

    fn declare_symbol(&mut self, construct: &Construct, symbol: &Symbol, is_link: bool) {
        let device_type =
            construct.directive.clause(ClauseKind::DeviceType).and_then(|it| it.keyword());
        let mut statements: Vec<_> =
            device_type.filter(|it| *it != Keyword::Any).map(Keyword::name).into_iter().collect();
        if !symbol.is_function && device_type != Some(Keyword::Host) {
            // A `link` clause inside a range is read before that range ends, and wins.
            let is_link = *self.declared.variables.entry(symbol.declared_at).or_insert(is_link);
            statements.push(if is_link { "link" } else { "enter" });
        }
        match &symbol.linker_name {
            Some(name) => {
                self.declared.statements.extend(statements.iter().map(|it| format!("{it} {name}")))
            }
            None if symbol.is_function => {}
            None => {
                let end = symbol.name_at + symbol.name.len();
                let annotate =
                    |statement| format!(" [[clang::annotate(\"{ANNOTATION}{statement}\")]]");
                self.edits
                    .insert(Extent::new(end, end), statements.into_iter().map(annotate).collect());
            }
        }
    }

    fn require(&mut self, construct: &Construct) -> Outcome {
        let is_device_construct =
            |other: &&Construct| other.directive.spelling().starts_with("target");
        let earlier = self.tree.constructs[..construct.index].iter().find(is_device_construct);
        for clause in construct
            .directive
            .clauses
            .iter()
            .filter(|it| it.kind != ClauseKind::AtomicDefaultMemOrder)
        {
            // Under unified memory, every map is a self map.
            let statement = match clause.kind {
                ClauseKind::SelfMaps => UNIFIED_MEMORY.to_owned(),
                kind => format!("requires {}", kind.name()),
            };
            if self.declared.statements.contains(&statement) {
                continue;
            }
            if let Some(earlier) = earlier.filter(|_| clause.kind != ClauseKind::DynamicAllocators)
            {
                let message =
                    format!("`{statement}` must come before the file's device constructs");
                let first = self.source.location(earlier.locate(earlier.directive.name).start);
                return Err(self
                    .error(construct, clause.span, message)
                    .label(first, "the first is here")
                    .into());
            }
            self.declared.statements.push(statement);
        }
        Ok(())
    }
}
