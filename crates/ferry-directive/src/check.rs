//! The specification's restrictions that a directive's text alone decides.

use crate::error::{Error, alternatives};
use crate::syntax::*;
use crate::table::{Association, ClauseKind, Count, DirectiveKind, EXCLUSIVE, Keyword};

const MAP_TYPES: &[Keyword] = {
    use Keyword::*;
    &[To, From, Tofrom, Alloc, Release, Delete]
};

/// Sets of keywords of which one clause may have at most one.
const EXCLUSIVE_KEYWORDS: &[&[Keyword]] = {
    use Keyword::*;
    &[
        MAP_TYPES,
        &[In, Out, Inout, Mutexinoutset, Inoutset, Depobj],
        &[Monotonic, Nonmonotonic],
        &[Ancestor, DeviceNum],
        &[Reproducible, Unconstrained],
        &[Default, Inscan, Task],
    ]
};

pub(crate) fn check(directive: &Directive, text: &str) -> Result<(), Error> {
    check_required(directive)?;
    for (index, clause) in directive.clauses.iter().enumerate() {
        check_modifiers(clause)?;
        check_items(clause)?;
        check_on_directive(directive, clause)?;
        for earlier in &directive.clauses[..index] {
            check_pair(directive, earlier, clause)?;
        }
        check_named_construct(directive, clause)?;
        match &clause.argument {
            Argument::Variant(variant) => check(variant, text)?,
            Argument::Directives(applied) => applied.iter().try_for_each(|it| check(it, text))?,
            _ => {}
        }
    }
    check_data_sharing(directive, text)
}

fn require(holds: bool, span: Span, message: impl Into<String>) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::new(span, message)) }
}

fn check_required(directive: &Directive) -> Result<(), Error> {
    let required = directive.kind().required_clauses();
    if required.is_empty() || required.iter().any(|kind| directive.clause(*kind).is_some()) {
        return Ok(());
    }
    let names = alternatives(required.iter().map(|kind| kind.name()));
    Err(Error::new(directive.name, format!("`{}` needs a clause: {names}", directive.spelling())))
}

fn keywords(clause: &Clause) -> impl Iterator<Item = Keyword> {
    clause.modifiers.iter().filter_map(|modifier| match modifier {
        Modifier::Keyword(keyword) => Some(*keyword),
        _ => None,
    })
}

fn check_modifiers(clause: &Clause) -> Result<(), Error> {
    let keywords: Vec<_> = keywords(clause).collect();
    for (index, keyword) in keywords.iter().enumerate() {
        let excludes = |earlier: &&Keyword| {
            *earlier == keyword
                || EXCLUSIVE_KEYWORDS
                    .iter()
                    .any(|set| set.contains(earlier) && set.contains(keyword))
        };
        if let Some(earlier) = keywords[..index].iter().find(excludes) {
            let message = format!("`{}` cannot follow `{}`", keyword.name(), earlier.name());
            return Err(Error::new(clause.span, message));
        }
    }
    let needs = |what| require(!keywords.is_empty(), clause.span, what);
    match clause.kind {
        ClauseKind::Depend => needs("`depend` needs a dependence type, as in `depend(in: x)`"),
        ClauseKind::Init => needs("`init` needs `target` or `targetsync`"),
        ClauseKind::AdjustArgs => needs("`adjust_args` needs `nothing` or `need_device_ptr`"),
        ClauseKind::Schedule if clause.has(Keyword::Auto) || clause.has(Keyword::Runtime) => {
            let message = "an `auto` or `runtime` schedule takes no chunk size";
            require(clause.operand(Operand::Chunk).is_none(), clause.span, message)
        }
        _ => Ok(()),
    }
}

fn check_items(clause: &Clause) -> Result<(), Error> {
    use ClauseKind::*;
    let name = clause.kind.name();
    for item in clause.items() {
        let is_member = item.base_kind == BaseKind::This && item.accessors.len() == 1;
        let whole_variables = matches!(
            clause.kind,
            Private
                | Firstprivate
                | Lastprivate
                | Shared
                | Copyin
                | Copyprivate
                | Linear
                | Induction
        );
        let message = format!("`{name}` takes whole variables, not their parts or expressions");
        require(!whole_variables || item.is_variable() || is_member, item.span, message)?;

        let has_stride = |accessor: &Accessor| {
            matches!(accessor.kind, AccessorKind::Section { stride: Some(_), .. })
        };
        let strides_allowed = matches!(clause.kind, To | From);
        let message = format!("an array section in `{name}` cannot have a stride");
        require(strides_allowed || !item.accessors.iter().any(has_stride), item.span, message)?;

        let shapes_allowed = matches!(clause.kind, To | From | Depend | Affinity);
        let message = format!("`{name}` takes no array-shaping operator");
        require(shapes_allowed || item.shape.is_empty(), item.span, message)?;

        let writes =
            clause.kind == Depend && (clause.has(Keyword::Out) || clause.has(Keyword::Inout));
        let message = "`omp_all_memory` is only for `out` and `inout` dependences";
        require(writes || item.base_kind != BaseKind::AllMemory, item.span, message)?;
    }
    Ok(())
}

fn check_named_construct(directive: &Directive, clause: &Clause) -> Result<(), Error> {
    use ClauseKind::*;
    let Some(named) = clause.construct() else { return Ok(()) };
    let (kind, name) = (clause.kind.name(), directive.spelling());
    let is_taken = directive.constructs.contains(&named) && named.takes(clause.kind);
    require(is_taken, clause.span, format!("`{kind}` on `{name}` cannot name `{}`", named.name()))?;
    // Constructs that share a loop share their copies, and a result concerns every construct.
    let mut others =
        directive.constructs.iter().filter(|it| **it != named && it.takes(clause.kind));
    let shares_loop =
        |it: &DirectiveKind| [*it, named].map(DirectiveKind::association) == [Association::Loop; 2];
    let is_supported = match clause.kind {
        Private | Firstprivate => !others.any(shares_loop),
        Lastprivate | Induction | Reduction => others.next().is_none(),
        _ => true,
    };
    let message = format!("Ferry cannot apply `{kind}` to `{}` alone in `{name}`", named.name());
    require(is_supported, clause.span, message)
}

fn check_on_directive(directive: &Directive, clause: &Clause) -> Result<(), Error> {
    use ClauseKind::*;
    let name = directive.spelling();
    let has = |kind| directive.constructs.contains(&kind);
    let refuse = |message: String| Err(Error::new(clause.span, message));
    match (clause.kind, &clause.argument) {
        (Map, _) => check_map_type(directive, clause),
        (Nowait, _) if has(DirectiveKind::Parallel) && !has(DirectiveKind::Target) => {
            refuse(format!("`{name}` takes no `nowait` clause: its threads end with it"))
        }
        (Nowait, _) if has(DirectiveKind::Taskwait) && directive.clause(Depend).is_none() => {
            refuse("`nowait` on `taskwait` needs a `depend` clause".into())
        }
        (Copyin, _) if has(DirectiveKind::Target) => {
            refuse(format!("`{name}` takes no `copyin` clause"))
        }
        (Ordered, _) if has(DirectiveKind::Distribute) => {
            refuse(format!("`{name}` takes no `ordered` clause"))
        }
        (Schedule, _)
            if clause.has(Keyword::Nonmonotonic) && directive.clause(Ordered).is_some() =>
        {
            refuse("an `ordered` loop cannot have a `nonmonotonic` schedule".into())
        }
        (Device, _) if clause.has(Keyword::Ancestor) && !has(DirectiveKind::Target) => {
            refuse("`ancestor` is only for `target` constructs".into())
        }
        (Device, _) if clause.has(Keyword::Ancestor) => {
            let allowed = [Device, Firstprivate, Private, Defaultmap, Map];
            let is_plain = directive.clauses.iter().all(|it| allowed.contains(&it.kind));
            match is_plain && directive.constructs.len() == 1 {
                true => Ok(()),
                false => refuse(
                    "`ancestor` is for a plain `target`, with only `map`, `defaultmap`, `private` \
                     and `firstprivate`"
                        .into(),
                ),
            }
        }
        (Fail | Weak, _) if directive.clause(Compare).is_none() => {
            refuse(format!("`{}` needs the `compare` clause", clause.kind.name()))
        }
        (Release, _) if directive.clause(Read).is_some() => {
            refuse("an atomic read cannot have `release` order".into())
        }
        (Acquire, _) if directive.clause(Write).is_some() => {
            refuse("an atomic write cannot have `acquire` order".into())
        }
        (Update, argument) if has(DirectiveKind::Depobj) == (*argument == Argument::None) => {
            refuse(
                "`update` takes a dependence type on `depobj`, and no argument on `atomic`".into(),
            )
        }
        (_, Argument::Variant(variant)) if variant.kind().takes(When) => {
            refuse("a variant cannot be another metadirective".into())
        }
        _ => Ok(()),
    }
}

fn check_map_type(directive: &Directive, clause: &Clause) -> Result<(), Error> {
    use Keyword::*;
    let allowed: &[Keyword] = match directive.kind() {
        DirectiveKind::TargetEnterData => &[To, Alloc],
        DirectiveKind::TargetExitData => &[From, Release, Delete],
        _ => &[To, From, Tofrom, Alloc],
    };
    let Some(wrong) = keywords(clause).find(|k| MAP_TYPES.contains(k) && !allowed.contains(k))
    else {
        return Ok(());
    };
    let message = format!("`{}` takes no map type `{}`", directive.spelling(), wrong.name());
    let allowed = alternatives(allowed.iter().map(|keyword| keyword.name()));
    Err(Error::new(clause.span, message).help(format!("use {allowed}")))
}

fn check_pair(directive: &Directive, earlier: &Clause, clause: &Clause) -> Result<(), Error> {
    let name = clause.kind.name();
    if earlier.kind != clause.kind {
        let excludes =
            |set: &&[ClauseKind]| set.contains(&earlier.kind) && set.contains(&clause.kind);
        let one_only = matches!(directive.kind(), DirectiveKind::Depobj);
        if one_only || EXCLUSIVE.iter().any(excludes) {
            let message = format!("`{name}` cannot be used with `{}`", earlier.kind.name());
            return Err(Error::new(clause.span, message));
        }
        return Ok(());
    }
    let (repeats, scope) = match clause.kind {
        ClauseKind::If => {
            let both = earlier.construct().zip(clause.construct());
            (both.is_none_or(|(first, second)| first == second), " for each construct")
        }
        ClauseKind::Defaultmap => {
            let any_is_all = earlier.has(Keyword::All) || clause.has(Keyword::All);
            (any_is_all || earlier.modifiers == clause.modifiers, " for each category")
        }
        kind => (kind.count() == Count::Once, ""),
    };
    require(!repeats, clause.span, format!("`{name}` may appear only once{scope}"))
}

/// A variable has one data-sharing attribute, and on `target` it is either private or mapped.
fn check_data_sharing(directive: &Directive, text: &str) -> Result<(), Error> {
    use ClauseKind::*;
    let is_plain_target = directive.constructs == [DirectiveKind::Target];
    let mut seen = std::collections::HashMap::new();
    for clause in &directive.clauses {
        let shares = matches!(
            clause.kind,
            Private | Firstprivate | Lastprivate | Shared | Linear | Induction | Reduction
        );
        if !(shares || (is_plain_target && matches!(clause.kind, Map | IsDevicePtr))) {
            continue;
        }
        for item in clause.items().iter().filter(|item| item.is_variable()) {
            let variable = item.span.of(text);
            match (seen.insert((variable, clause.construct()), clause.kind), clause.kind) {
                (None, _) | (Some(Map), Map) | (Some(Shared), Shared) => {}
                (Some(Firstprivate), Lastprivate) | (Some(Lastprivate), Firstprivate) => {}
                (Some(Private), Private) | (Some(IsDevicePtr), IsDevicePtr) => {}
                (Some(earlier), kind) => {
                    let message = format!(
                        "`{variable}` is already in `{}`, so it cannot be in `{}`",
                        earlier.name(),
                        kind.name()
                    );
                    return Err(Error::new(item.span, message));
                }
            }
        }
    }
    Ok(())
}
