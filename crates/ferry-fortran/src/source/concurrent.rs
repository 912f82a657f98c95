//! Makes a kernel of each outermost `do concurrent` loop.

use super::lines::Text;
use super::syntax::{self, Directive};
use super::{Mark, Source, scratch, statement};

/// The header of a `do concurrent` statement.
struct Header<'t> {
    index_type: Option<&'t str>,
    /// Each index, and its bounds as a `do` statement writes them.
    controls: Vec<(&'t str, String)>,
    mask: Option<&'t str>,
    localities: &'t str,
    clauses: Directive,
}

impl Source {
    pub fn offload_concurrent_loops(&mut self) {
        let mut at = 0;
        while at < self.lines.len() {
            let text = self.squeezed(at).unwrap_or_default();
            if text.contains("concurrent(") && self.is_run_by_one_thread(at) {
                at = self.offload(at, &text).unwrap_or(at);
            }
            at += 1;
        }
    }

    /// Whether only the host runs a line, and outside any construct that makes threads. A pure
    /// procedure may be called from another such loop.
    fn is_run_by_one_thread(&self, at: usize) -> bool {
        let start = self.start_of_procedure(at);
        let header = self.squeezed(start).unwrap_or_default();
        let prefix = syntax::procedure_prefix(&header).unwrap_or_default();
        let is_pure =
            (prefix.contains("pure") || prefix.contains("elemental")) && !prefix.contains("impure");
        let mut directives = (start..at).filter_map(|at| self.directive(at));
        let is_for_device = directives
            .any(|it| it.starts_with("declare target") && it.0.iter().all(|it| it.1.is_none()));
        !is_pure
            && !is_for_device
            && self.enclosing(at).iter().all(|it| it.starts_with("target data"))
    }

    /// Returns the position of the last line that stands for the loop.
    fn offload(&mut self, start: usize, text: &str) -> Option<usize> {
        let (label, control) = syntax::do_statement(text)?;
        let mut header = Header::parse(control.strip_prefix("concurrent")?)?;
        let end = self.end_of_loop(start).filter(|_| label.is_none())?;
        let body: Vec<String> = (start + 1..end).filter_map(|at| self.squeezed(at)).collect();
        // Neighbouring threads get the index that is most often a first subscript.
        header.controls.sort_by_key(|(index, _)| {
            body.iter().map(|it| first_subscripts(it, index)).sum::<usize>()
        });

        let indices: Vec<&str> = header.controls.iter().map(|&(index, _)| index).collect();
        let scratch = scratch::find(&indices, &body, header.mask.is_some(), header.localities);

        if !scratch.private.is_empty() {
            header.clauses.add("firstprivate", scratch.private.join(","));
        }
        if scratch.needs_order {
            header.clauses.add("num_teams", "1");
            header.clauses.add("num_threads", "1");
        }
        let mut declarations = Vec::new();
        // Nothing says how much of an assumed-size array to copy.
        let is_present = |array: &String| {
            format!("ferry_is_present(transfer(loc({array}),ferry_null),ferry_device())/=0")
        };
        let mut unsized_arrays = self.assumed_size_arrays(start);
        unsized_arrays.retain(|array| body.iter().any(|it| syntax::mentions(it, array)));
        if !unsized_arrays.is_empty() {
            let tests: Vec<String> = unsized_arrays.iter().map(is_present).collect();
            header.clauses.add("if", format!("target:{}", tests.join(".and.")));
            declarations.extend([
                "use omp_lib,only:ferry_is_present=>omp_target_is_present,ferry_device=>omp_get_default_device".to_owned(),
                "use,intrinsic::iso_c_binding,only:ferry_null=>c_null_ptr".to_owned(),
            ]);
        }
        declarations.extend(header.index_type.map(|ty| format!("{ty}::{}", indices.join(","))));
        let has_block = !declarations.is_empty();
        let mut opening = Vec::from_iter(has_block.then(|| statement("block")));
        opening.extend(declarations.into_iter().map(statement));
        let (count, clauses) = (header.controls.len(), &header.clauses);
        opening.push(Text::Directive(format!(
            "target teams distribute parallel do collapse({count}) {clauses}"
        )));
        for (number, (index, bounds)) in header.controls.iter().enumerate() {
            let name = syntax::construct_name(text).0.filter(|_| number + 1 == count);
            opening.push(statement(format!(
                "{}do {index}={bounds}",
                name.map(|it| format!("{it}: ")).unwrap_or_default()
            )));
        }
        opening.extend(header.mask.map(|mask| statement(format!("if (.not.({mask})) cycle"))));
        let closing = std::iter::repeat_n(statement("end do"), count - 1);
        let closing: Vec<Text> = closing.chain(has_block.then(|| statement("end block"))).collect();
        if let Text::Statement { label: label @ Some(_), .. } = self.lines[start].text {
            opening.insert(0, Text::Statement { label, text: "continue".into() });
        }
        self.mark(start, Mark::Concurrent);
        let last = end + opening.len() - 1 + closing.len();
        self.insert_after(end, closing);
        self.replace(start, opening);
        Some(last)
    }

    /// Those that the procedure around a line declares.
    fn assumed_size_arrays(&self, line: usize) -> Vec<String> {
        let is_assumed =
            |text: &str| syntax::bracketed(text).is_some_and(|(it, _)| it.ends_with('*'));
        let mut arrays = Vec::new();
        for text in (self.start_of_procedure(line) + 1..line).filter_map(|at| self.squeezed(at)) {
            let Some((attributes, entities)) = syntax::declaration(&text) else { continue };
            let all = attributes.split_once("dimension").is_some_and(|(_, it)| is_assumed(it));
            for (name, rest) in syntax::split(entities, ',').into_iter().map(syntax::name) {
                arrays
                    .extend((is_assumed(rest) || all && rest.is_empty()).then(|| name.to_owned()));
            }
        }
        arrays
    }
}

impl<'t> Header<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let (inside, localities) = syntax::bracketed(text)?;
        let parts = syntax::split(inside, ':');
        let index_type = parts.get(1).filter(|it| it.is_empty()).map(|_| parts[0]);
        let (mut controls, mut mask) = (Vec::new(), None);
        for part in syntax::split(&inside[index_type.map_or(0, |it| it.len() + 2)..], ',') {
            let (index, rest) = syntax::name(part);
            match rest.strip_prefix('=').filter(|it| !it.starts_with('=')) {
                Some(bounds) => controls.push((index, syntax::split(bounds, ':').join(","))),
                None => mask = Some(part),
            }
        }
        let mut clauses = Directive::default();
        for (word, list) in Directive::parse(localities)?.0 {
            match &*word {
                "local" => clauses.add("private", list?),
                "reduce" => clauses.add("reduction", list?),
                // What is shared needs no clause. `local_init` leaves the loop as it is.
                "shared" | "default" => {}
                _ => return None,
            }
        }
        (!controls.is_empty()).then_some(Self { index_type, controls, mask, localities, clauses })
    }
}

/// How often an index stands in the first of several subscripts.
fn first_subscripts(statement: &str, index: &str) -> usize {
    let lists =
        statement.match_indices('(').filter_map(|(at, _)| syntax::bracketed(&statement[at..]));
    let lists = lists.map(|(inside, _)| syntax::split(inside, ','));
    lists.filter(|it| it.len() > 1 && syntax::mentions(it[0], index)).count()
}
