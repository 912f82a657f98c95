//! List items: a base followed by members, subscripts and array sections.

use super::tokens::{Token, Tokens};
use crate::error::Error;
use crate::syntax::{Accessor, AccessorKind, BaseKind, Item, Span};

pub(super) fn items(tokens: Tokens) -> Result<Vec<Item>, Error> {
    tokens.split(",").into_iter().map(item).collect()
}

pub(super) fn item(mut tokens: Tokens) -> Result<Item, Error> {
    while tokens.only() == Some("(") {
        tokens = tokens.list[0].contents();
    }
    let span = tokens.required("a list item")?;
    if let Some(item) = shaped_item(tokens, span)? {
        return Ok(item);
    }
    let mut item = Item {
        span,
        base: span,
        base_kind: BaseKind::Expression,
        accessors: Vec::new(),
        shape: Vec::new(),
    };
    let mut rest = tokens;
    if let Some((base, base_kind)) = take_base(&mut rest) {
        (item.base, item.base_kind) = (base, base_kind);
        while let Some(call) = take_accessors(&mut rest, &mut item.accessors)? {
            (item.base, item.base_kind) = (base.to(call), BaseKind::Expression);
            item.accessors.clear();
        }
    } else {
        rest = tokens;
    }
    match rest.list {
        [] => Ok(item),
        [next, ..] if next.is_word() && rest.list.len() < tokens.list.len() => {
            Err(Error::new(next.span, "expected `,` between list items"))
        }
        _ if tokens.split_once(":").is_some() => Err(tokens.expected("a list item")),
        _ if tokens.list.iter().any(is_section) => {
            Err(Error::new(span, "an array section cannot be the operand of an operator")
                .help("put its base in parentheses"))
        }
        _ => Ok(Item {
            base: tokens.span(),
            base_kind: BaseKind::Expression,
            accessors: Vec::new(),
            ..item
        }),
    }
}

/// `([n][m]) p`, or `(([n][m]) p)[i][0:k]`.
fn shaped_item(tokens: Tokens, span: Span) -> Result<Option<Item>, Error> {
    let (mut pointer, mut rest) = (tokens, tokens.before(0));
    let mut shape = take_shape(&mut pointer)?;
    if shape.is_empty() && tokens.list[0].text == "(" {
        (pointer, rest) = (tokens.list[0].contents(), tokens.after(0));
        shape = take_shape(&mut pointer)?;
    }
    if shape.is_empty() {
        return Ok(None);
    }
    let mut accessors = Vec::new();
    let is_member = rest.list.first().is_some_and(|first| first.text != "[");
    if is_member || take_accessors(&mut rest, &mut accessors)?.is_some() || !rest.is_empty() {
        return Err(Error::new(span, "expected only subscripts after a shaped pointer"));
    }
    let base = pointer.required("a pointer")?;
    Ok(Some(Item { span, base, base_kind: BaseKind::Expression, accessors, shape }))
}

fn is_section(token: &Token) -> bool {
    token.text == "[" && token.contents().split_once(":").is_some()
}

/// Takes the `([n][m])` of an array-shaping operator.
fn take_shape(tokens: &mut Tokens) -> Result<Vec<Span>, Error> {
    let is_shape = |token: &Token| {
        token.text == "("
            && !token.inside.is_empty()
            && token.inside.iter().all(|extent| extent.text == "[")
    };
    let extents = tokens.take_if(is_shape).into_iter().flat_map(|shape| &shape.inside);
    extents.map(|extent| extent.contents().expression()).collect()
}

fn take_base(tokens: &mut Tokens) -> Option<(Span, BaseKind)> {
    if matches!(tokens.list, [cast, operand, ..] if cast.text == "(" && operand.is_word()) {
        return None;
    }
    for (text, kind) in [
        ("this", BaseKind::This),
        ("omp_all_memory", BaseKind::AllMemory),
        ("(", BaseKind::Expression),
    ] {
        if let Some(token) = tokens.take(text) {
            return Some((token.span, kind));
        }
    }
    Some((take_name(tokens)?, BaseKind::Name))
}

/// It may be qualified.
fn take_name(tokens: &mut Tokens) -> Option<Span> {
    let start = tokens.span();
    tokens.take("::");
    loop {
        let word = tokens.take_if(|token| token.is_word())?;
        let end = take_template_arguments(tokens).unwrap_or(word.span);
        if tokens.take("::").is_none() {
            return Some(start.to(end));
        }
    }
}

/// Takes the `<int>` of `Traits<int>::name` or `table<int>[0:n]`, and returns the span of its `>`.
fn take_template_arguments(tokens: &mut Tokens) -> Option<Span> {
    let list = Some(tokens.list).filter(|list| list.first().is_some_and(|it| it.text == "<"))?;
    let end = (1..list.len()).find(|&at| {
        matches!(list[at].text, ">" | ">>")
            && list
                .get(at + 1)
                .is_none_or(|next| matches!(next.text, "::" | "[" | "." | "->" | "("))
    })?;
    *tokens = tokens.after(end);
    Some(list[end].span)
}

/// Takes accessors up to the end, or up to and including a call, whose span it then returns.
fn take_accessors(tokens: &mut Tokens, into: &mut Vec<Accessor>) -> Result<Option<Span>, Error> {
    loop {
        if let Some(group) = tokens.take("[") {
            into.push(Accessor { span: group.span, kind: subscript(group.contents())? });
        } else if let Some(dot) = tokens.take_if(|token| matches!(token.text, "." | "->")) {
            let keyword = tokens.take("template").map(|it| it.span);
            let name = take_name(tokens)
                .map(|name| keyword.map_or(name, |it| it.to(name)))
                .ok_or_else(|| tokens.expected("a member's name"))?;
            let kind = AccessorKind::Member { name, arrow: dot.text == "->" };
            into.push(Accessor { span: dot.span.to(name), kind });
        } else {
            return Ok(tokens.take("(").map(|call| call.span));
        }
    }
}

fn subscript(tokens: Tokens) -> Result<AccessorKind, Error> {
    let section = |lower: Tokens, length: Option<Span>, stride: Option<Span>| {
        Ok(AccessorKind::Section { lower: lower.optional(), length, stride })
    };
    match tokens.split(":")[..] {
        [index] => match index.split_once("::") {
            Some((lower, stride)) if !joins_a_name(lower, stride) => {
                section(lower, None, stride.optional())
            }
            _ => Ok(AccessorKind::Subscript(index.expression()?)),
        },
        [lower, length] => section(lower, length.optional(), None),
        [lower, length, stride] => section(lower, length.optional(), stride.optional()),
        _ => Err(tokens.expected("an array section, `lower : length : stride`")),
    }
}

/// Whether a `::` between these is C++'s, and not the two colons of `a[1::2]`.
fn joins_a_name(before: Tokens, after: Tokens) -> bool {
    let follows_number =
        before.list.last().is_some_and(|last| last.text.starts_with(|c: char| c.is_ascii_digit()));
    !follows_number && after.list.first().is_some_and(Token::is_word)
}
