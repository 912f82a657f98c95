//! `metadirective`: its statement is lowered once for each variant that may be chosen.

use super::Context;
use crate::Outcome;
use crate::binding::VariableKind;
use crate::emit::{Code, call};
use crate::lower::target::Test;
use crate::lower::{Lowering, Step};
use crate::syntax::Construct;
use ferry_directive::{Argument, Association, Clause, ClauseKind, Directive, DirectiveKind};

fn variant_of(clause: &Clause) -> Option<&Directive> {
    match &clause.argument {
        Argument::Variant(variant) => Some(variant),
        _ => None,
    }
}

impl<'a> Lowering<'a> {
    pub(in crate::lower) fn metadirective(&mut self, step: Step) -> Outcome {
        let construct = &self.tree.constructs[step.construct.index];
        // The chosen directive takes this one's place in the nesting of regions.
        let own = self.regions.pop();
        let choices = match self.variants.chosen.get(&construct.index) {
            Some(chosen) => vec![(Test::Known(true), *chosen)],
            None => self.choices(construct, &self.context(construct.pragma.start)),
        };
        self.check_copies(construct, &choices)?;
        self.choose(&choices, &mut |this, variant| this.variant(construct, variant))?;
        self.regions.extend(own);
        Ok(())
    }

    /// Each copy of the statement would have static variables of its own. A device has that anyway.
    fn check_copies<T>(&self, construct: &Construct, choices: &[T]) -> Outcome {
        let mut whens = construct.directive.clauses_of(ClauseKind::When);
        if choices.len() < 2
            || whens.all(|it| matches!(self.dynamic_test(&[(construct, it)]), Test::Known(_)))
        {
            return Ok(());
        }
        let Some(statement) = construct.statement else { return Ok(()) };
        let used =
            self.bindings.uses(statement).iter().map(|it| self.bindings.variable(it.variable));
        let mut own = used.filter(|it| {
            it.kind == VariableKind::StaticLocal && statement.contains(it.declared_at)
        });
        own.find(|it| !it.ty.is_read_only()).map_or(Ok(()), |variable| {
            let message = "Ferry can't declare a static variable under a metadirective with a dynamic condition";
            Err(self.source.error(variable.declared_at, message).help("declare it before the metadirective").into())
        })
    }

    /// The directive that stands for a construct, as far as that has been settled.
    pub(in crate::lower) fn settled_directive(&self, construct: &'a Construct) -> &'a Directive {
        self.variants
            .chosen
            .get(&construct.index)
            .copied()
            .flatten()
            .unwrap_or(&construct.directive)
    }

    /// A launch depends on the kernel's `teams` construct. So where a metadirective that is all of a
    /// `target` construct may choose one, the host chooses, and each choice is a kernel of its own.
    pub(in crate::lower) fn with_settled_teams(
        &mut self,
        step: Step,
        kernel: fn(&mut Self, Step) -> Outcome,
    ) -> Outcome {
        let may_choose_teams = |inner: &&Construct| {
            let mut variants = inner.directive.clauses.iter().filter_map(variant_of);
            step.inner_leaves.is_empty() && variants.any(|it| it.kind() == DirectiveKind::Teams)
        };
        let Some(inner) =
            self.tree.sole_construct(self.source, step.statement()).filter(may_choose_teams)
        else {
            return kernel(self, step);
        };
        let traits = inner.directive.clauses.iter().flat_map(Clause::selector);
        let uses = traits
            .flat_map(|it| &it.properties)
            .flat_map(|&it| self.bindings.uses(inner.locate(it)));
        for &used in uses {
            let variable = self.bindings.variable(used.variable);
            if !variable.is_constant
                && (variable.ty.is_pointer()
                    || self.is_private_to_kernel(step, used) == Some(false))
            {
                let message = "a condition that may choose `teams` is tested before the launch, so it can't use the device's data";
                return Err(self.source.error(used.extent.start, message).into());
            }
        }
        self.block(|this| {
            for clause in &step.leaf.clauses {
                if let (ClauseKind::If | ClauseKind::Device, Some(span)) =
                    (clause.kind, clause.expression())
                {
                    this.hoist(step.construct, span, clause.kind == ClauseKind::If);
                }
            }
            let mut kind = call!("__ferry_kind_of_target", this.device_number(step));
            if let Some(condition) = this.condition(step, DirectiveKind::Target) {
                kind = condition.choose(kind, 0);
            }
            let device_kind = this.out.local("kind", "int", kind);
            let choices =
                this.choices(inner, &Context { device_kind, ..this.context(inner.pragma.start) });
            this.choose(&choices, &mut |this, variant| {
                this.variants.chosen.insert(inner.index, variant);
                let outcome = kernel(this, step);
                this.variants.chosen.remove(&inner.index);
                outcome
            })
        })
    }

    /// The last is sure to be chosen if it is reached.
    fn choices(
        &self,
        construct: &'a Construct,
        context: &Context,
    ) -> Vec<(Test, Option<&'a Directive>)> {
        let mut whens: Vec<_> =
            construct.directive.clauses_of(ClauseKind::When).map(|it| [(construct, it)]).collect();
        // Of equal scores, one that names its directive goes first.
        whens.sort_by_key(|[(_, when)]| {
            variant_of(when).is_none_or(|it| it.name.of(&construct.text).is_empty())
        });
        let ranked = self.rank(&whens.iter().map(|when| &when[..]).collect::<Vec<_>>(), context);
        let mut choices: Vec<_> =
            ranked.into_iter().map(|(test, at)| (test, variant_of(whens[at][0].1))).collect();
        if choices.last().is_none_or(|(test, _)| *test != Test::Known(true)) {
            let otherwise = construct.directive.clause(ClauseKind::Otherwise);
            choices.push((Test::Known(true), otherwise.and_then(variant_of)));
        }
        choices
    }

    fn choose<T: Copy>(
        &mut self,
        choices: &[(Test, T)],
        write: &mut dyn FnMut(&mut Self, T) -> Outcome,
    ) -> Outcome {
        let hoisted = self.hoisted.len();
        match choices {
            [(Test::Code(test), choice), rest @ ..] => self.block(|this| {
                this.when(test, |this| {
                    this.unless_constant(&test.unary("!"), |this| write(this, *choice))
                })?;
                this.hoisted.truncate(hoisted);
                this.otherwise(|this| this.unless_constant(test, |this| this.choose(rest, write)))
            }),
            [(_, choice), ..] => write(self, *choice),
            [] => Ok(()),
        }
    }

    /// An instance of a template discards the directives that it can't choose, which may not fit its types.
    fn unless_constant(
        &mut self,
        test: &Code,
        write: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        // Clang would fold a `constexpr` variant's result for the host.
        if !self.is_cxx() || self.variants.functions.iter().any(|it| it.base.constexpr_at.is_some())
        {
            return write(self);
        }
        let holds = test.choose(1, 0);
        let is_sure = call!("__builtin_constant_p", holds).choose(&holds, 0);
        self.out.write(format_args!("if constexpr (!{is_sure})"));
        self.block(write)
    }

    fn variant(&mut self, construct: &Construct, variant: Option<&Directive>) -> Outcome {
        let variant = variant.filter(|it| it.kind() != DirectiveKind::Nothing);
        use DirectiveKind::{
            DeclareMapper, DeclareReduction, DeclareTarget, DeclareVariant, Groupprivate, Requires,
            Threadprivate,
        };
        if let Some(declarative) = variant.filter(|it| {
            matches!(
                it.kind(),
                DeclareMapper
                    | DeclareReduction
                    | DeclareTarget
                    | DeclareVariant
                    | Groupprivate
                    | Requires
                    | Threadprivate
            )
        }) {
            let message =
                format!("Ferry can't choose `{}` by a metadirective", declarative.kind().name());
            return Err(self.error(construct, declarative.name, message).into());
        }
        match (variant, construct.statement) {
            (Some(variant), None) => self.directive(construct, variant),
            (None, None) => Ok(()),
            (Some(it), Some(_))
                if matches!(it.association(), Association::Block | Association::Loop) =>
            {
                self.directive(construct, it)
            }
            (_, Some(statement)) => self.block(|this| {
                variant.map_or(Ok(()), |variant| this.directive(construct, variant))?;
                this.code(statement);
                Ok(())
            }),
        }
    }
}
