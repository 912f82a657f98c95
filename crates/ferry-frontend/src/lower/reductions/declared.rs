//! `declare reduction`.
//!
//! Outside a function it defines an overload of two functions for each type, and the language's
//! own lookup picks among them. In a block its expressions are written out where they are used.

use crate::Outcome;
use crate::binding::Type;
use crate::emit::Code;
use crate::lower::{Lowering, Step};
use crate::syntax::{Construct, Extent};
use ferry_directive::{Argument, ClauseKind, DirectiveKind, ReductionOperator, Span};

/// One type of one directive.
#[derive(Clone, Copy)]
pub(super) struct Declaration {
    construct: usize,
    ty: Span,
    combiner: Span,
    pub is_local: bool,
}

/// What qualifies an identifier, and what ends the names of its functions.
pub(super) fn function_suffix(
    construct: &Construct,
    operator: ReductionOperator,
) -> (String, String) {
    let ReductionOperator::Named(name) = operator else {
        return (String::new(), format!("{operator:?}"));
    };
    let name = name.of(&construct.text);
    let (qualifier, name) = name.split_at(name.rfind("::").map_or(0, |at| at + 2));
    (qualifier.to_owned(), format!("named_{}", name.trim()))
}

impl Lowering<'_> {
    fn declarations_of(&self, construct: &Construct) -> Option<(String, Vec<Declaration>)> {
        let Argument::ReductionDeclaration { operator, types, combiner } =
            &construct.directive.argument
        else {
            return None;
        };
        let is_local = self.bindings.function_at(construct.pragma.start).is_some();
        let declaration =
            |&ty| Declaration { construct: construct.index, ty, combiner: *combiner, is_local };
        Some((function_suffix(construct, *operator).1, types.iter().map(declaration).collect()))
    }

    /// The declarations of an identifier that may be in scope at a directive, nearest last.
    pub(super) fn visible_reductions(&self, user: &Construct, suffix: &str) -> Vec<Declaration> {
        let mut visible = Vec::new();
        for construct in self.tree.of_kind(DirectiveKind::DeclareReduction) {
            let Some((own, declarations)) = self.declarations_of(construct) else { continue };
            let at = construct.pragma.start;
            let is_in_scope =
                || self.source.enclosing_braces(at).is_some_and(|it| it.covers(user.pragma));
            let is_visible = match self.bindings.function_at(at) {
                _ if own != suffix || construct.index == user.index => false,
                Some(_) => at < user.pragma.start && is_in_scope(),
                // A member function sees all of its class.
                None => at < user.pragma.start || is_in_scope(),
            };
            visible.extend(declarations.into_iter().filter(|_| is_visible));
        }
        visible
    }

    pub(super) fn declared_type(&self, declaration: &Declaration) -> Option<&Type> {
        self.bindings.named_type(self.tree.constructs[declaration.construct].locate(declaration.ty))
    }

    pub(in crate::lower) fn declare_reduction(&mut self, step: Step) -> Outcome {
        let construct = step.construct;
        let Some((suffix, declarations)) = self.declarations_of(construct) else { return Ok(()) };
        for (index, declaration) in declarations.iter().enumerate() {
            self.check_declaration(construct, &suffix, declaration, &declarations[..index])?;
            if declaration.is_local {
                continue;
            }
            let ty = self.tokens(construct.locate(declaration.ty)).unqualified_type();
            let overloadable = if self.is_cxx() { "" } else { "__attribute__((__overloadable__))" };
            let (prefix, tag) =
                (format!("static __inline__ {overloadable}"), "struct __ferry_reduction *__tag");
            let [out, input, original] = ["__out", "__in", "__original"].map(Code::new);
            let combiner = self.combiner_expression(declaration, &out, &input);
            let initializer = self.initializer_statements(declaration, &ty, &original);
            self.out.write(format_args!(
                "{prefix} void __ferry_combine_{suffix}({tag}, {ty} *{out}, {ty} *{input}) {{ {combiner}; }} \
                 {prefix} {ty} __ferry_initial_{suffix}({tag}, {ty} *{original}) {{ {initializer} return omp_priv; }}"
            ));
        }
        Ok(())
    }

    fn check_declaration(
        &self,
        construct: &Construct,
        suffix: &str,
        declaration: &Declaration,
        beside: &[Declaration],
    ) -> Outcome {
        let Some(ty) = self.declared_type(declaration) else { return Ok(()) };
        let scope = |it: &Declaration| {
            self.source.enclosing_braces(self.tree.constructs[it.construct].pragma.start)
        };
        let mut earlier = self.visible_reductions(construct, suffix);
        earlier.retain(|it| it.construct < construct.index && scope(it) == scope(declaration));
        let is_same =
            |it: &Declaration| self.declared_type(it).is_some_and(|it| it.spelling == ty.spelling);
        let problem = if ty.is_array() || ty.is_const {
            "a reduction cannot be declared for an array or a `const` type"
        } else if earlier.iter().chain(beside).any(is_same) {
            "this reduction is already declared for this type"
        } else {
            return Ok(());
        };
        Err(self.error(construct, declaration.ty, problem).into())
    }

    pub(super) fn combiner_expression(
        &self,
        declaration: &Declaration,
        out: &Code,
        input: &Code,
    ) -> Code {
        let extent = self.tree.constructs[declaration.construct].locate(declaration.combiner);
        Code::new(format_args!(
            "({})",
            self.substituted(extent, &[("omp_out", out), ("omp_in", input)])
        ))
    }

    /// Statements that define `omp_priv`.
    pub(super) fn initializer_statements(
        &self,
        declaration: &Declaration,
        ty: &Code,
        original: &Code,
    ) -> String {
        let construct = &self.tree.constructs[declaration.construct];
        let Some(clause) = construct.directive.clause(ClauseKind::Initializer) else {
            let value = if self.is_cxx() { "__ferry_reduced()" } else { "{}" };
            return format!("typedef {ty} __ferry_reduced; {ty} omp_priv = {value};");
        };
        let tokens = self.source.lex(construct.locate(clause.span));
        let inside = match &tokens[..] {
            [_, open, .., close] => Extent::new(open.extent.end, close.extent.start),
            _ => Extent::default(),
        };
        let text = self.substituted(inside, &[("omp_orig", original)]);
        let mut words = text.split(' ');
        match (words.next(), words.next()) {
            (Some("omp_priv"), Some("=" | "(" | "{")) => format!("{ty} {text};"),
            _ => format!("{ty} omp_priv; {text};"),
        }
    }

    /// The tokens of `extent`, with each of some names replaced by what a pointer points to.
    fn substituted(&self, extent: Extent, pointers: &[(&str, &Code)]) -> String {
        let spell = |token: crate::syntax::Token| {
            let word = self.source.text(token.extent);
            let pointer = pointers.iter().find(|(name, _)| *name == word);
            pointer.map_or(word.into_owned(), |(_, pointer)| pointer.dereference().to_string())
        };
        self.source.lex(extent).into_iter().map(spell).collect::<Vec<_>>().join(" ")
    }
}
