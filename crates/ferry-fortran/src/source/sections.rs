//! A reduction of an array section or element, for which Flang reduces the whole array.
//!
//! The section gets a name of its own, which joins the clause. [`flatten`](crate::flatten) reduces
//! only that, and points the array at the copy.

use super::syntax::{self, Directive};
use super::{Source, statement};

/// With an array's name, the name of its section.
pub const SECTION: &str = "ferry_section_";

impl Source {
    /// Returns how many lines it has put before the directive.
    pub fn name_reduced_sections(&mut self, at: usize) -> Option<usize> {
        let mut directive = self.directive(at).filter(|it| !it.has("taskloop"))?;
        let mut names = Vec::new();
        for (_, list) in directive.0.iter_mut().filter(|(word, _)| word == "reduction") {
            let squeezed = syntax::squeeze(list.as_deref()?);
            let (operator, given) = squeezed.split_once(':').filter(|(it, _)| !it.contains(','))?;
            let mut listed = Vec::new();
            for item in syntax::split(given, ',') {
                let (array, rest) = syntax::name(item);
                let Some((subscripts, "")) = syntax::bracketed(rest) else {
                    listed.push(item.to_owned());
                    continue;
                };
                let ranges = syntax::split(subscripts, ',').into_iter().map(|it| {
                    if syntax::split(it, ':').len() > 1 {
                        it.to_owned()
                    } else {
                        format!("{it}:{it}")
                    }
                });
                let section = format!("{array}({})", ranges.collect::<Vec<_>>().join(","));
                names.push(format!("{SECTION}{array}=>{section}"));
                listed.extend([item.to_owned(), format!("{SECTION}{array}")]);
            }
            *list = Some(format!("{operator}:{}", listed.join(",")));
        }
        if names.is_empty() {
            return None;
        }
        // Flang doesn't count a section as listed.
        directive.0.retain(|(word, it)| {
            word != "default" || it.as_deref().map(syntax::squeeze).as_deref() != Some("none")
        });
        // Nothing may stand between `target` and `teams`.
        let is_target = |it: Directive| it.starts_with("target") && !it.has("data");
        let follows_target = directive.starts_with("teams")
            && self.directive(at.wrapping_sub(1)).is_some_and(is_target);
        let start = at - usize::from(follows_target);
        let end = self.end_of_construct(start)?;
        self.set_directive(at, &directive);
        self.insert_after(end, vec![statement("end associate")]);
        let first = self.lines[start].text.clone();
        self.replace(start, vec![statement(format!("associate({})", names.join(","))), first]);
        Some(1)
    }
}
