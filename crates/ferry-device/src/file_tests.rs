//! Runs one analysis or pass on each file of `tests/files`, and matches what it prints against the
//! file's `check:` comments. The first line, `; test NAME`, picks it.

use crate::analysis::effects::Summary;
use crate::analysis::escape::{Escapes, Machine};
use crate::analysis::locals;
use crate::plan::Plan;
use crate::{KernelSource, Program, barriers, captures, explicit_schedules};
use ferry_abi::side_table::{Decision, Role};
use ferry_abi::unit::Settings;
use ferry_builder::region::{Marker, attribute};
use ferry_llvm::{Context, Function, Module, Value};
use filecheck::{CheckerBuilder, NO_VARIABLES};
use std::path::Path;

#[test]
fn each_file_prints_what_it_expects() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let failures: Vec<String> = files.iter().filter_map(|path| failure(path)).collect();
    assert!(!files.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

fn failure(path: &Path) -> Option<String> {
    let (text, context) = (std::fs::read_to_string(path).unwrap(), Context::new());
    let markers = context.module("markers");
    Marker::ALL.iter().for_each(|marker| _ = marker.declare(&markers));
    let module = context.parse_text(&format!("{}{text}", markers.to_text()));
    let module = module.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let printed =
        run(text.lines().next().unwrap().trim_start_matches("; test "), &context, &module);
    module.verify().unwrap();
    let checker = CheckerBuilder::new().text(&text).unwrap().finish();
    let (holds, explanation) = checker.explain(&printed, NO_VARIABLES).unwrap();
    (!holds || checker.is_empty()).then(|| format!("{}:\n{explanation}", path.display()))
}

fn run(name: &str, context: &Context, module: &Module) -> String {
    let mut kernels = module.definitions();
    kernels.retain(|function| function.attribute(attribute::KERNEL).is_some());
    let functions = module.definitions().into_iter();
    match name {
        "effects" => {
            let summary = Summary::new(&module.definitions());
            return functions.map(|it| format!("{}: {:?}\n", it.name(), summary.of(it))).collect();
        }
        "escape" => return kernels.into_iter().map(shared_variables).collect(),
        "plan" => {
            let plans = kernels.iter().zip(plan(module, &kernels).kernels);
            let lines = |kernel: &Function, decision: Decision| {
                let verdict =
                    decision.refusal.map_or("yes".to_owned(), |it| format!("no, {}", it.text));
                format!("{}: {}: {verdict}\n", kernel.name(), decision.form)
            };
            return plans
                .flat_map(|(kernel, own)| {
                    own.decisions.into_iter().map(move |it| lines(kernel, it))
                })
                .collect();
        }
        "captures" => {
            kernels.into_iter().for_each(|it| captures::pass_by_value(it, &|_| Ok(())).unwrap())
        }
        "closing-barriers" => functions.for_each(barriers::drop_closing),
        "explicit-schedules" => {
            explicit_schedules::expand(context, module, &plan(module, &kernels)).unwrap()
        }
        _ => panic!("no analysis or pass is called `{name}`"),
    }
    module.run_passes("globaldce", None).unwrap();
    module.to_text()
}

fn plan(module: &Module, kernels: &[Function]) -> Plan {
    let source = |it: &Function| KernelSource {
        lambda: None,
        special: <_>::default(),
        name: it.name(),
        location: Default::default(),
        role: Role::Region,
    };
    let settings = Settings { optimization: 2, ..Settings::default() };
    let program =
        Program { kernels: kernels.iter().map(source).collect(), settings, ..Program::default() };
    Plan::new(module, &program, |_| {}).unwrap()
}

fn shared_variables(kernel: Function) -> String {
    struct Plain;
    impl Machine for Plain {
        fn is_thread_state(&self, _: Value) -> bool {
            false
        }
        fn main_thread_combines(&self, _: Value) -> bool {
            false
        }
    }
    let escapes = Escapes::analyze(kernel, &Plain);
    let describe = |(object, local): (_, crate::analysis::escape::Local)| {
        let is_shared = escapes.seen_by_threads.get(&object).is_some_and(|it| it.is_accessed());
        let home = if is_shared { "shared" } else { "private" };
        format!("{}: {} is {home}\n", kernel.name(), locals::name(local.slot))
    };
    escapes.locals().map(describe).collect()
}
