//! `target update` of a section with a stride, or with an iterator, which becomes a loop of updates.
//!
//! Flang refuses both, but for the stride of a component's section, which it ignores. It also fails on
//! a component of a component, whose parent therefore gets a name.

use super::lines::Text;
use super::syntax;
use super::{Source, statement};

const PARENT: &str = "ferry_parent";

impl Source {
    pub fn restate_update(&mut self, at: usize) -> Option<()> {
        let mut directive = self.directive(at).filter(|it| it.starts_with("target update"))?;
        let motions: Vec<_> =
            directive.0.extract_if(.., |(word, _)| word == "to" || word == "from").collect();
        let (mut texts, mut is_restated) = (Vec::new(), false);
        for (direction, list) in motions {
            let list = syntax::squeeze(&list?);
            let mut parts = syntax::split(&list, ':');
            let items = parts.pop()?;
            let (iterators, modifiers): (Vec<&str>, Vec<&str>) = parts
                .iter()
                .flat_map(|it| syntax::split(it, ','))
                .partition(|it| it.starts_with("iterator("));
            let modifiers =
                if modifiers.is_empty() { String::new() } else { modifiers.join(",") + ":" };
            for item in syntax::split(items, ',') {
                let mut loops = Vec::new();
                for iterator in &iterators {
                    for range in
                        syntax::split(syntax::bracketed(&iterator["iterator".len()..])?.0, ',')
                    {
                        let (index, bounds) = range.rsplit("::").next()?.split_once('=')?;
                        loops.push((index.to_owned(), syntax::split(bounds, ':').join(",")));
                    }
                }
                let (mut update, whole) = (directive.clone(), without_strides(item, &mut loops));
                let parent = parent_of(&whole);
                let item =
                    parent.map_or(whole.clone(), |it| format!("{PARENT}{}", &whole[it.len()..]));
                update.add(&direction, format!("{modifiers}{item}"));
                let mut update = vec![Text::Directive(update.to_string())];
                if let Some(parent) = parent {
                    update.insert(0, statement(format!("associate({PARENT}=>{parent})")));
                    update.push(statement("end associate"));
                }
                is_restated |= !loops.is_empty() || parent.is_some();
                texts.extend(in_loops(update, &loops));
            }
        }
        is_restated.then(|| self.replace(at, texts))
    }
}

/// Adds a loop for each subscript with a stride, and returns the item with their indices.
fn without_strides(item: &str, loops: &mut Vec<(String, String)>) -> String {
    let last = syntax::split(item, '%').pop().unwrap_or_default();
    let Some((subscripts, "")) = syntax::bracketed(syntax::name(last).1) else {
        return item.to_owned();
    };
    let array = &item[..item.len() - subscripts.len() - 2];
    let subscripts = (1..).zip(syntax::split(subscripts, ',')).map(|(dimension, subscript)| {
        let [first, last, stride] = syntax::split(subscript, ':')[..] else {
            return subscript.to_owned();
        };
        let [first, last] = [(first, "lbound"), (last, "ubound")].map(|(given, inquiry)| {
            if given.is_empty() {
                format!("{inquiry}({array},{dimension})")
            } else {
                given.to_owned()
            }
        });
        if stride == "1" {
            return format!("{first}:{last}");
        }
        loops.push((format!("ferry_index_{dimension}"), format!("{first},{last},{stride}")));
        format!("ferry_index_{dimension}")
    });
    format!("{array}({})", subscripts.collect::<Vec<_>>().join(","))
}

/// What stands before an item's last component, if that is itself a component.
fn parent_of(item: &str) -> Option<&str> {
    let parts = syntax::split(item, '%');
    let parent = &item[..item.len().checked_sub(parts.last()?.len() + 1)?];
    (parts.len() > 2 && !parent.contains(':')).then_some(parent)
}

fn in_loops(mut texts: Vec<Text>, loops: &[(String, String)]) -> Vec<Text> {
    for (index, bounds) in loops {
        let opening =
            ["block".to_owned(), format!("integer {index}"), format!("do {index}={bounds}")];
        texts.splice(..0, opening.map(statement));
        texts.extend(["end do", "end block"].map(statement));
    }
    texts
}
