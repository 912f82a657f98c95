//! As much of Fortran's syntax as the rewriting needs.

/// The characters outside strings, with their positions and how many brackets are around them.
fn code(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut quote, mut depth) = (None, 0usize);
    text.char_indices().filter_map(move |(at, character)| {
        match (quote, character) {
            (Some(open), _) => quote = Some(open).filter(|&open| open != character),
            (None, '\'' | '"') => quote = Some(character),
            (None, '(' | '[') => {
                depth += 1;
                return Some((at, character, depth - 1));
            }
            (None, ')' | ']') => {
                depth = depth.saturating_sub(1);
                return Some((at, character, depth));
            }
            (None, _) => return Some((at, character, depth)),
        }
        None
    })
}

/// The parts between the separators that are outside brackets.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let ends =
        code(text).filter(|&(_, it, depth)| it == separator && depth == 0).map(|(at, ..)| at);
    let mut start = 0;
    ends.chain([text.len()]).map(|end| &text[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// Without blanks and in lower case, outside strings.
pub fn squeeze(text: &str) -> String {
    let mut outside = code(text).map(|(at, ..)| at).peekable();
    let squeeze = |(at, character): (usize, char)| match outside.next_if_eq(&at) {
        Some(_) => Some(character.to_ascii_lowercase()).filter(|it| !it.is_ascii_whitespace()),
        None => Some(character),
    };
    text.char_indices().filter_map(squeeze).collect()
}

/// What is in the brackets that a text starts with, and what follows them.
pub fn bracketed(text: &str) -> Option<(&str, &str)> {
    let (end, ..) = code(text).find(|&(_, it, depth)| it == ')' && depth == 0)?;
    text.starts_with('(').then(|| (&text[1..end], &text[end + 1..]))
}

/// The name that a text starts with, which may be empty, and what follows it.
pub fn name(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|it: char| !it.is_ascii_alphanumeric() && it != '_' && it != '$')
            .unwrap_or(text.len()),
    )
}

/// The two sides of a squeezed assignment.
pub fn assignment(statement: &str) -> Option<(&str, &str)> {
    let (at, ..) = code(statement).find(|&(_, it, depth)| it == '=' && depth == 0)?;
    let (left, right) = (&statement[..at], &statement[at + 1..]);
    // `do i = 1, n` and `if (c) x = 1` have one too.
    let is_conditional = left
        .strip_prefix("if")
        .and_then(bracketed)
        .is_some_and(|(_, rest)| !rest.is_empty() && !rest.starts_with(['%', '(']));
    (split(right, ',').len() == 1 && !is_conditional && !left.contains("::"))
        .then_some((left, right))
}

/// A squeezed statement's construct name, and the rest.
pub fn construct_name(statement: &str) -> (Option<&str>, &str) {
    let (name, rest) = name(statement);
    match rest.strip_prefix(':').filter(|it| !it.starts_with(':')) {
        Some(rest) => (Some(name), rest),
        None => (None, statement),
    }
}

/// The label that ends a squeezed `do` statement's loop, and what follows it.
pub fn do_statement(statement: &str) -> Option<(Option<u32>, &str)> {
    let statement = construct_name(statement).1;
    let rest = statement.strip_prefix("do").filter(|_| assignment(statement).is_none())?;
    let control = rest.trim_start_matches(|it: char| it.is_ascii_digit());
    let label = rest[..rest.len() - control.len()].parse().ok();
    let control = control.trim_start_matches(',');
    let is_loop = control.is_empty()
        || ["while(", "concurrent("].iter().any(|it| control.starts_with(it))
        || name(control).1.starts_with('=') && !control.starts_with("ubleprecision");
    is_loop.then_some((label, control))
}

/// What stands before the keyword of a squeezed statement that opens a procedure or a program.
pub fn procedure_prefix(statement: &str) -> Option<&str> {
    let keyword =
        ["subroutine", "function", "program"].iter().filter_map(|it| statement.find(it)).min()?;
    let mut rest = &statement[..keyword];
    while !rest.is_empty() {
        let words = [
            "pure",
            "impure",
            "elemental",
            "recursive",
            "non_recursive",
            "module",
            "integer",
            "real",
            "doubleprecision",
            "complex",
            "logical",
            "character",
            "type",
            "class",
        ];
        rest = words.iter().find_map(|word| rest.strip_prefix(word))?;
        rest = rest.trim_start_matches(|it: char| it == '*' || it.is_ascii_digit());
        rest = bracketed(rest).map_or(rest, |(_, after)| after);
    }
    assignment(statement).is_none().then(|| &statement[..keyword])
}

/// The type and attributes of a squeezed declaration of variables, and their list.
pub fn declaration(statement: &str) -> Option<(&str, &str)> {
    const TYPES: &[&str] = &[
        "integer",
        "real",
        "doubleprecision",
        "doublecomplex",
        "complex",
        "logical",
        "character",
        "type",
        "class",
        "dimension",
    ];
    let rest = TYPES.iter().find_map(|it| statement.strip_prefix(it))?;
    if let [attributes, "", ..] = split(statement, ':')[..] {
        return Some((attributes, &statement[attributes.len() + 2..]));
    }
    let rest = rest.trim_start_matches(|it: char| it == '*' || it.is_ascii_digit());
    let entities = bracketed(rest).map_or(rest, |(_, after)| after);
    assignment(statement).is_none().then(|| statement.split_at(statement.len() - entities.len()))
}

/// Where a variable stands in squeezed text, other than as a part of a longer name.
fn occurrences<'t>(text: &'t str, variable: &'t str) -> impl Iterator<Item = usize> + 't {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
    text.match_indices(variable).map(|(at, _)| at).filter(move |&at| {
        !text[..at].ends_with(|it| is_in_name(it) || it == '%')
            && !text[at + variable.len()..].starts_with(is_in_name)
    })
}

pub fn mentions(text: &str, variable: &str) -> bool {
    occurrences(text, variable).next().is_some()
}

pub fn replace_variable(text: &str, variable: &str, new: &str) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for at in occurrences(text, variable) {
        result.extend([&text[done..at], new]);
        done = at + variable.len();
    }
    result + &text[done..]
}

/// A directive as its words, each with what it has in brackets. Its name and its clauses look alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Directive(pub Vec<(String, Option<String>)>);

impl Directive {
    pub fn parse(mut text: &str) -> Option<Self> {
        let mut words = Vec::new();
        loop {
            text = text.trim_start_matches([' ', '\t', ',']);
            if text.is_empty() {
                return Some(Self(words));
            }
            let (word, rest) = name(text);
            let (argument, rest) = match bracketed(rest.trim_start()) {
                Some((argument, rest)) => (Some(argument.trim().to_owned()), rest),
                None => (None, rest),
            };
            let word = Some(word.to_ascii_lowercase()).filter(|it| !it.is_empty())?;
            // `end` may be written without a blank after it.
            match word.strip_prefix("end").filter(|it| words.is_empty() && !it.is_empty()) {
                Some(ended) => words.extend([("end".into(), None), (ended.into(), argument)]),
                None => words.push((word, argument)),
            }
            text = rest;
        }
    }

    pub fn starts_with(&self, words: &str) -> bool {
        let mut own = self.0.iter();
        words.split(' ').all(|word| own.next().is_some_and(|(it, _)| it == word))
    }

    pub fn has(&self, word: &str) -> bool {
        self.0.iter().any(|(it, _)| it == word)
    }

    pub fn argument(&self, word: &str) -> Option<&str> {
        self.0.iter().find(|(it, _)| it == word)?.1.as_deref()
    }

    /// Takes out a clause wherever it stands, and returns its arguments.
    pub fn remove(&mut self, word: &str) -> Vec<String> {
        self.0.extract_if(.., |(it, _)| it == word).filter_map(|(_, argument)| argument).collect()
    }

    pub fn add(&mut self, word: &str, argument: impl Into<String>) {
        self.0.push((word.to_owned(), Some(argument.into())));
    }

    /// Puts several words in the place of one.
    pub fn rename(&mut self, old: &str, new: &str) {
        if let Some(at) = self.0.iter().position(|(word, _)| word == old) {
            self.0.splice(at..=at, new.split(' ').map(|word| (word.to_owned(), None)));
        }
    }

    /// Whether a loop follows it.
    pub fn has_loop(&self) -> bool {
        let is_loop = ["do", "paralleldo", "simd", "distribute", "loop", "taskloop"]
            .iter()
            .any(|it| self.has(it));
        is_loop
            && !["end", "declare", "ordered", "cancel", "cancellation"]
                .iter()
                .any(|it| self.starts_with(it))
    }
}

impl std::fmt::Display for Directive {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.iter().try_for_each(|(word, argument)| match argument {
            Some(argument) => write!(out, "{word}({argument}) "),
            None => write!(out, "{word} "),
        })
    }
}
