//! What is wrong with a directive, and suggestions for near misses.

use crate::syntax::Span;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub span: Span,
    pub message: String,
    /// What would mend it.
    pub help: Option<String>,
}

impl Error {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Offers the candidate that is nearest to `written`, if it is near enough to be a slip.
    pub(crate) fn suggest<S: AsRef<str>>(
        self,
        written: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Self {
        let written = written.to_lowercase();
        let distance = |candidate: &S| strsim::osa_distance(&written, candidate.as_ref());
        match candidates.into_iter().min_by_key(distance) {
            Some(nearest) if distance(&nearest) <= written.len().div_ceil(3).min(3) => {
                self.help(format!("did you mean `{}`?", nearest.as_ref()))
            }
            _ => self,
        }
    }
}

/// "`a`, `b` or `c`".
pub(crate) fn alternatives<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}
