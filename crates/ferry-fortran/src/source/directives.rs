//! Restates directives and clauses that Flang refuses, where others mean the same.

use super::kernels::items;
use super::lines::Text;
use super::syntax::{self, Directive};
use super::{Mark, Source, statement};
use std::collections::HashMap;

/// Directives that only inform the compiler, or only reorder a loop's iterations.
const HINTS: &[&str] = &["nothing", "assume", "assumes", "begin assumes", "unroll", "tile"];

const SIMD_CLAUSES: &[&str] = &["simd", "safelen", "simdlen", "aligned", "nontemporal", "order"];

/// The allocators whose memory is like any other on every device.
const PREDEFINED_ALLOCATORS: &[&str] = &[
    "omp_default_mem_alloc",
    "omp_large_cap_mem_alloc",
    "omp_const_mem_alloc",
    "omp_high_bw_mem_alloc",
    "omp_low_lat_mem_alloc",
    "omp_cgroup_mem_alloc",
    "omp_pteam_mem_alloc",
    "omp_thread_mem_alloc",
];

impl Source {
    pub fn restate_directives(&mut self) {
        let mut at = 0;
        while at < self.lines.len() {
            self.prefer_own_omp_lib(at);
            self.choose_variant(at);
            if let Some(given) = self.directive(at) {
                let mut directive = given.clone();
                self.restate(at, &mut directive);
                if directive != given {
                    self.set_directive(at, &directive);
                }
                self.restate_target_reduction(at, directive);
                self.restate_atomic_compare(at);
                self.combine_bare_target(at);
                self.restate_update(at);
                at += self.name_reduced_sections(at).unwrap_or(0);
            }
            at += 1;
        }
    }

    /// Flang's own module, which `intrinsic` would choose, is that of OpenMP 4.5.
    fn prefer_own_omp_lib(&mut self, at: usize) {
        let text = self.squeezed(at).unwrap_or_default();
        if let Some(rest) = text.strip_prefix("use,intrinsic::omp_lib") {
            self.replace(at, vec![statement(format!("use omp_lib{rest}"))]);
        }
    }

    fn restate(&mut self, at: usize, directive: &mut Directive) {
        let name = Directive(directive.0[usize::from(directive.starts_with("end"))..].to_vec());
        // Another directive may take the loops that these two make.
        let is_consumed = directive.starts_with("tile")
            && self.directive(at.wrapping_sub(1)).is_some_and(|it| it.has("collapse"));
        if HINTS.iter().any(|it| name.starts_with(it)) && !is_consumed {
            return directive.0.clear();
        }
        if directive.starts_with("requires") {
            return self.take_requirements(directive);
        }
        if directive.has("taskloop") && !directive.has("linear") {
            directive.0.retain(|(word, argument)| {
                let is_for_simd = argument
                    .as_deref()
                    .is_some_and(|it| word == "if" && syntax::squeeze(it).starts_with("simd:"));
                !SIMD_CLAUSES.contains(&&**word) && !is_for_simd
            });
        }
        if directive.starts_with("taskwait") && directive.has("depend") {
            let is_deferred = directive.has("nowait");
            directive.remove("nowait");
            directive.rename("taskwait", "task");
            directive.add("if", if is_deferred { ".true." } else { ".false." });
            self.insert_after(at, vec![Text::Directive("end task".into())]);
        }
        if directive.starts_with("ordered")
            && (directive.has("depend") || directive.has("doacross"))
        {
            return directive.0.clear();
        }
        directive.remove("affinity");
        drop_predefined_allocators(directive);
        self.restate_reductions(at, directive);
        self.note_whole_variables(at, directive);
        if directive.starts_with("target") {
            if directive.argument("device").is_some_and(|it| syntax::squeeze(it) == "ancestor:1") {
                self.mark(at, Mark::Ancestor);
                directive.remove("device");
            }
            self.restate_defaultmap(at, directive);
            self.restate_device_pointers(at, directive);
            self.expand_common_blocks(at, directive);
        }
        if directive.has_loop() {
            run_in_order(directive);
            self.limit_collapse(at, directive);
            self.restate_loop(at, directive);
            self.restate_last_values(at, directive);
        }
        if directive.has("teams") && !directive.has("parallel") && !directive.starts_with("end") {
            self.privatize_inner_indices(at, directive);
        }
    }

    /// Flang wants a requirement before any device construct, even in another program unit.
    fn take_requirements(&mut self, directive: &mut Directive) {
        for requirement in
            ["unified_shared_memory", "unified_address", "dynamic_allocators", "reverse_offload"]
        {
            if directive.has(requirement) {
                directive.remove(requirement);
                self.facts.requires.insert(requirement);
            }
        }
        if directive.0.len() == 1 {
            directive.0.clear();
        }
    }

    fn restate_reductions(&mut self, at: usize, directive: &mut Directive) {
        let is_taskloop = directive.has("taskloop");
        for (_, argument) in directive.0.iter_mut().filter(|(word, _)| word.ends_with("reduction"))
        {
            let Some(argument) = argument else { continue };
            let squeezed = syntax::squeeze(argument);
            if let Some(rest) = squeezed.strip_prefix("task,").filter(|_| !is_taskloop) {
                self.mark(at, Mark::TaskReductions);
                *argument = rest.to_owned();
            }
            // The copies of a subtraction are added.
            if let Some((operator, items)) =
                squeezed.split_once(':').filter(|(it, _)| *it == "-" || it.ends_with(",-"))
            {
                *argument = format!(
                    "{}+:{items}",
                    operator.trim_start_matches("task,").trim_end_matches('-')
                );
            }
        }
    }

    fn note_whole_variables(&mut self, at: usize, directive: &Directive) {
        items(directive, &["firstprivate"])
            .into_iter()
            .for_each(|it| self.mark(at, Mark::Firstprivate(it)));
        let lists = directive.0.iter().filter(|(word, _)| ["map", "to", "from"].contains(&&**word));
        let lists: Vec<_> =
            lists.filter_map(|(_, list)| list.as_deref().map(syntax::squeeze)).collect();
        let items = lists
            .iter()
            .flat_map(|it| syntax::split(syntax::split(it, ':').pop().unwrap_or_default(), ','));
        let names =
            |item| syntax::split(item, '%').into_iter().map(|it| syntax::name(it).0).collect();
        let paths: Vec<Vec<&str>> = items.map(names).collect();
        for path in &paths {
            if path.len() == 1 {
                self.mark(at, Mark::MapsWhole(path[0].to_owned()));
            } else if paths.iter().any(|it| it.len() > path.len() && it.starts_with(path)) {
                self.mark(at, Mark::MapsNested(path[0].to_owned()));
            }
        }
    }

    fn restate_defaultmap(&mut self, at: usize, directive: &mut Directive) {
        let behaviour =
            |argument: &Option<String>| syntax::squeeze(argument.as_deref().unwrap_or_default());
        let mut defaults = directive.0.iter().filter(|(word, _)| word == "defaultmap");
        if defaults.any(|(_, it)| behaviour(it).split(':').next() == Some("to")) {
            return;
        }
        for (_, argument) in directive.0.iter_mut().filter(|(word, _)| word == "defaultmap") {
            if let Some(category) = behaviour(argument).strip_prefix("firstprivate") {
                self.mark(at, Mark::DefaultFirstprivate);
                *argument = Some(format!("to{category}"));
            }
        }
    }

    /// Before OpenMP 5.1, `is_device_ptr` took any variable and meant `has_device_addr`.
    fn restate_device_pointers(&mut self, at: usize, directive: &mut Directive) {
        for (word, items) in directive.0.iter_mut().filter(|(word, _)| word == "is_device_ptr") {
            let items = syntax::squeeze(items.as_deref().unwrap_or_default());
            let declarations: Vec<String> =
                (self.start_of_procedure(at)..at).filter_map(|at| self.squeezed(at)).collect();
            let is_c_pointer = |item| {
                let mut declared =
                    declarations.iter().filter_map(|it| it.strip_prefix("type(c_ptr)"));
                declared.any(|it| syntax::mentions(it, item))
            };
            if !items.split(',').all(is_c_pointer) {
                self.mark(at, Mark::DevicePointers);
                *word = "has_device_addr".into();
            }
        }
    }

    /// Flang collapses only loops that are perfectly nested and rectangular. The others of a nest
    /// may as well run in order.
    fn limit_collapse(&self, at: usize, directive: &mut Directive) {
        let Some(wanted) = directive.argument("collapse").and_then(|it| it.parse::<usize>().ok())
        else {
            return;
        };
        let Some(first) = (at..self.lines.len()).find(|&at| self.squeezed(at).is_some()) else {
            return;
        };
        let (mut indices, mut end) = (Vec::<String>::new(), None);
        for at in first..first + wanted {
            let text = self.squeezed(at).unwrap_or_default();
            let control =
                syntax::do_statement(&text).and_then(|(_, control)| control.split_once('='));
            let last = self.end_of_loop(at);
            // A `continue` may stand before the end of the loop around it.
            let is_last = |outer: usize| {
                let between = last.map_or(0..0, |last| last + 1..outer);
                between.into_iter().all(|at| self.squeezed(at).is_some_and(|it| it == "continue"))
            };
            match control {
                Some((index, bounds))
                    if end.is_none_or(is_last)
                        && !indices.iter().any(|it| syntax::mentions(bounds, it)) =>
                {
                    indices.push(index.to_owned());
                }
                _ => break,
            }
            end = last;
        }
        let is_plain = !["ordered", "lastprivate", "linear"].iter().any(|it| directive.has(it));
        let has_inner_loops = |end: usize| {
            let statements = (first..end).filter_map(|at| self.squeezed(at));
            statements.filter(|it| syntax::do_statement(it).is_some()).count() >= wanted
        };
        if is_plain
            && (1..wanted).contains(&indices.len())
            && self.end_of_loop(first).is_some_and(has_inner_loops)
        {
            directive.remove("collapse");
            directive.add("collapse", indices.len().to_string());
            // Lanes would share the indices of the loops that are left.
            if directive.has("simd") {
                directive.remove("simdlen");
                directive.remove("safelen");
                directive.add("if", "simd: .false.");
            }
        }
    }

    /// On a combined `target` construct, a `lastprivate` variable is mapped both ways.
    fn restate_last_values(&mut self, at: usize, directive: &mut Directive) {
        let is_plain = |list: &String| !list.contains(':');
        if !directive.has("distribute")
            || !directive.clone().remove("lastprivate").iter().all(is_plain)
        {
            return;
        }
        let [mapped, first] = ["map", "firstprivate"].map(|clause| items(directive, &[clause]));
        for name in items(directive, &["lastprivate"]) {
            if directive.has("target") && !mapped.contains(&name) {
                directive.add("map", format!("tofrom:{name}"));
            }
            if !first.contains(&name) {
                directive.add("private", &name);
            }
            self.mark(at, Mark::Lastprivate(name));
        }
        directive.remove("lastprivate");
    }

    /// Flang gives a kernel none of the shapes of the arrays in a common block that is mapped by name.
    fn expand_common_blocks(&self, at: usize, directive: &mut Directive) {
        let lists = directive
            .0
            .iter_mut()
            .filter(|(word, _)| word == "map")
            .filter_map(|(_, it)| it.as_mut());
        for list in lists.filter(|it| it.contains('/')) {
            let mut blocks = HashMap::<String, Vec<String>>::new();
            for text in (self.start_of_procedure(at)..at).filter_map(|at| self.squeezed(at)) {
                let parts = syntax::split(text.strip_prefix("common/").unwrap_or_default(), '/');
                for pair in parts.chunks_exact(2) {
                    let names = syntax::split(pair[1], ',')
                        .into_iter()
                        .map(|it| syntax::name(it).0.to_owned());
                    blocks
                        .entry(format!("/{}/", pair[0]))
                        .or_default()
                        .extend(names.filter(|it| !it.is_empty()));
                }
            }
            for (block, members) in blocks {
                *list = syntax::squeeze(list).replace(&block, &members.join(","));
            }
        }
    }

    /// Flang has no `lastprivate` on `loop` and no `bind(thread)` in `teams`. It has each thread run
    /// all of a `loop` in `parallel`, and loses the last value of a lone one's index.
    fn restate_loop(&mut self, at: usize, directive: &mut Directive) {
        if !directive.has("loop") {
            return;
        }
        directive.remove("order");
        let (binding, is_alone) =
            (directive.argument("bind").map(syntax::squeeze), directive.starts_with("loop"));
        if !is_alone && !directive.has("lastprivate") && !directive.starts_with("parallel") {
            return;
        }
        let parent = self.enclosing(at).pop().filter(|_| is_alone).unwrap_or_default();
        let is_in_team_loop = parent.has_loop()
            && !parent.has("parallel")
            && !parent.has("do")
            && (parent.has("teams")
                || parent.has("distribute")
                || parent.argument("bind").is_some_and(|it| syntax::squeeze(it) == "teams"));
        let around = Some(parent).filter(|it| !it.has_loop()).unwrap_or_default();
        let is_in = |name| directive.has(name) || around.has(name);
        let end = self.end_of_construct(at).unwrap_or(at);
        let is_innermost =
            (at + 1..end).all(|at| self.directive(at).is_none_or(|it| it.has("atomic")));
        let (new, is_serial) = match binding.as_deref() {
            Some("thread") if is_in("teams") && !is_in("parallel") => ("parallel do", true),
            Some("parallel") if is_in_team_loop => ("parallel do", false),
            Some("parallel") | None if is_in("parallel") => ("do", false),
            Some("teams") | None if is_in("teams") && directive.has("lastprivate") => {
                ("distribute parallel do", false)
            }
            Some("thread") | None if !is_in("teams") && is_innermost => ("simd", false),
            _ => return,
        };
        if let Some(end) = self.end_of_construct(at).filter(|&end| self.directive(end).is_some()) {
            self.set_directive(end, &Directive::default());
        }
        directive.remove("bind");
        directive.rename("loop", new);
        if is_serial {
            directive.add("num_threads", "1");
        }
    }

    /// The index of a loop in `teams` is each team's own, as it is each thread's in `parallel`. A
    /// kernel's scalars already are.
    fn privatize_inner_indices(&self, at: usize, directive: &mut Directive) {
        let is_on_device = directive.has("target")
            || self.enclosing(at).iter().any(|it| it.has("target") && !it.has("data"));
        if is_on_device
            && directive.argument("default").is_none_or(|it| syntax::squeeze(it) != "none")
        {
            return;
        }
        let clauses = syntax::squeeze(&directive.to_string().replace(' ', ","));
        let mut indices = Vec::new();
        for inner in at + 1..self.end_of_construct(at).unwrap_or(at) {
            let text = self.squeezed(inner).unwrap_or_default();
            let is_sequential = self.directive(inner - 1).is_none_or(|it| !it.has_loop());
            let index =
                syntax::do_statement(&text).and_then(|(_, control)| control.split_once('='));
            // The variables of a `block` can't be named outside it.
            if text == "block" {
                break;
            }
            let index = index
                .map(|(index, _)| index.to_owned())
                .filter(|it| is_sequential && !it.contains('('));
            indices.extend(
                index.filter(|it| !syntax::mentions(&clauses, it) && !indices.contains(it)),
            );
        }
        if !indices.is_empty() {
            directive.add("private", indices.join(","));
        }
    }

    /// The target task becomes a task that takes part in the reduction, with the kernel in it.
    fn restate_target_reduction(&mut self, at: usize, mut directive: Directive) {
        if !directive.starts_with("target")
            || !directive.has("in_reduction")
            || directive.has("nowait")
        {
            return;
        }
        let Some(end) = self.end_of_construct(at) else { return };
        let mut task = Directive::parse("task if(.false.) default(shared)").unwrap_or_default();
        for reduction in directive.remove("in_reduction") {
            directive.add(
                "map",
                format!("always,tofrom:{}", reduction.split_once(':').unwrap_or_default().1),
            );
            task.add("in_reduction", reduction);
        }
        directive.remove("depend").into_iter().for_each(|it| task.add("depend", it));
        self.insert_after(end, vec![Text::Directive("end task".into())]);
        self.replace(at, [task, directive].map(|it| Text::Directive(it.to_string())).into());
    }
}

/// Flang has neither dependences between iterations nor `lastprivate(conditional:)`. Both are met if
/// one thread takes the whole loop.
fn run_in_order(directive: &mut Directive) {
    if !directive.has("do") || directive.has("distribute") || directive.has("simd") {
        return;
    }
    let mut is_serial = directive.argument("ordered").is_some();
    for list in directive.clone().remove("lastprivate") {
        if let Some(items) = syntax::squeeze(&list).strip_prefix("conditional:") {
            directive.0.retain(|(_, argument)| argument.as_ref() != Some(&list));
            directive.add("firstprivate", items);
            directive.add("lastprivate", items);
            is_serial = true;
        }
    }
    if is_serial {
        directive.0.retain(|(word, argument)| {
            word != "schedule" && (word != "ordered" || argument.is_none())
        });
        directive.add("schedule", "static,huge(0_4)");
    }
}

fn drop_predefined_allocators(directive: &mut Directive) {
    let is_predefined = |name: &str| PREDEFINED_ALLOCATORS.contains(&name);
    if directive.starts_with("allocate") {
        let allocator = directive.argument("allocator").map(syntax::squeeze);
        if !directive.has("align") && allocator.as_deref().is_none_or(is_predefined) {
            directive.0.clear();
        }
        return;
    }
    directive.0.retain(|(word, argument)| {
        let argument = syntax::squeeze(argument.as_deref().unwrap_or_default());
        match &**word {
            "uses_allocators" => !argument.split(',').all(is_predefined),
            "allocate" => {
                !argument.split_once(':').is_none_or(|(allocator, _)| is_predefined(allocator))
            }
            _ => true,
        }
    });
}
