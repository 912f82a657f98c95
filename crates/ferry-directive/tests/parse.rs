//! The parser, the checks and the splitting, through the public interface.

use ferry_directive::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const VALID: &[&str] = &[
    "target teams distribute parallel for simd collapse(2) map(always, to: a[0:n], s.p[:m]) \
     reduction(+: x, h[0:k]) num_teams(1 : n > 2 ? 4 : 8), if(target: n) if(parallel: m)",
    "target map(always close mapper(deep) tofrom: v) defaultmap(none: scalar) defaultmap(to: pointer)",
    "target map(iterator(long i = 0:n:2, j = 0:m), to: p[i][j].q[0:1], *r, this->x, ::g, this[:1])",
    "target uses_allocators(memspace(m), traits(t): a) uses_allocators(b(t), c)",
    "target device(ancestor: 1)",
    "target update to(present: a[0:n:2][1::2]) from(([n][m]) p, (([n][m]) q)[0:n][1], v.data()[0:v.size()]) nowait",
    "parallel master taskloop simd grainsize(strict: 4) proc_bind(master) linear(i : val, step(2))",
    "for schedule(monotonic, simd: dynamic, f<1, 2>()) ordered(2) lastprivate(conditional: x)",
    "simd linear(uval(a, b) : 3) aligned(p : 64) order(reproducible: concurrent)",
    "task depend(inout: omp_all_memory) detach(e) allocate(allocator(a), align(8): x) private(x)",
    "ordered depend(sink: i - 1, j) doacross(sink: i, j - 1)",
    "declare reduction(merge : std::pair<int, int>, T : omp_out = a ? b : c) initializer(omp_priv = {1, 2})",
    "declare mapper(deep : struct vec v) map(v, v.data[0:v.n])",
    "declare variant(fast<T>) match(construct={dispatch}, device={arch(\"nvptx64\")}) \
     adjust_args(need_device_ptr: p) append_args(interop(target))",
    "metadirective when(user={condition(score(2): n > 9)}: parallel for) when(device={kind(gpu)}:) default(simd)",
    "interop init(prefer_type(\"cuda\"), targetsync: object) depend(in: x) nowait",
    "atomic compare capture seq_cst fail(relaxed) weak",
    "error at(execution) severity(warning) message(\"a \\\" ) b\")",
    "assumes absent(target, parallel) holds(n > 0) no_openmp",
    "cancel taskgroup if(cancel: x)",
    "depobj(d) update(in)",
    "critical(name) hint(1)",
    "tile sizes(4, 8)",
];

#[test]
fn valid_directives_parse() {
    for text in VALID {
        assert_eq!(parse(text).err(), None, "{text}");
    }
}

#[test]
fn errors_point_at_the_fault_and_state_the_rule() {
    for (text, at, message, help) in [
        ("traget teams", "traget", "not an OpenMP directive", "`target`"),
        ("target teams ditribute", "ditribute", "not a clause", "`distribute`"),
        ("target enter dta", "dta", "not an OpenMP directive", "`target enter data`"),
        ("parallel num_thread(2)", "num_thread", "not a clause", "`num_threads`"),
        ("distribute schedule(static)", "schedule", "takes no `schedule`", "`for`"),
        ("teams num_teams((n + 7) / 8", "(", "never closed", "`)`"),
        ("target map(tofro: a)", "tofro", "expected `always`", "`tofrom`"),
        ("target map(to, from: a)", "map(to, from: a)", "cannot follow", ""),
        ("target map(a b)", "b", "expected `,`", ""),
        ("target map(a[0:n:2])", "a[0:n:2]", "stride", ""),
        ("target map(a) private(a)", "a", "already in `map`", ""),
        ("target enter data map(from: a)", "map(from: a)", "no map type", "`to` or `alloc`"),
        ("target update", "target update", "needs a clause", ""),
        ("for collapse(1) collapse(2)", "collapse(2)", "only once", ""),
        ("for if(x)", "if", "takes no `if`", "`parallel`"),
        ("parallel for nowait", "nowait", "takes no `nowait`", ""),
        ("parallel if(task: x)", "if(task: x)", "cannot name `task`", ""),
        ("parallel private(a[0])", "a[0]", "whole variables", ""),
        ("parallel reduction(x)", "", "reduction operator", ""),
        ("taskloop grainsize(1) num_tasks(2)", "num_tasks(2)", "cannot be used with", ""),
    ] {
        let error = parse(text).expect_err(text);
        assert_eq!(error.span.of(text), at, "{text}");
        assert!(error.message.contains(message), "{text}: {error}");
        assert!(error.help.unwrap_or_default().contains(help), "{text}");
    }
}

#[test]
fn an_item_is_a_base_and_a_path() {
    let text = "target map(ns::s.p->q[i][c ? 1 : 2 : n], (*p)[:n], *a.b, (int *)q)";
    let directive = parse(text).unwrap();
    let items = directive.clauses[0].items();
    let parts = |item: &Item| item.operands().iter().map(|span| span.of(text)).collect::<Vec<_>>();
    assert_eq!((items[0].base.of(text), items[0].base_kind), ("ns::s", BaseKind::Name));
    assert_eq!(parts(&items[0]), ["ns::s.p->q", "i", "c ? 1 : 2", "n"]);
    assert_eq!(parts(&items[1]), ["(*p)", "n"]);
    assert_eq!(parts(&items[2]), ["*a.b"]);
    assert_eq!(parts(&items[3]), ["(int *)q"]);
}

#[test]
fn deprecated_spellings_are_replaced() {
    assert_eq!(parse("parallel master").unwrap().spelling(), "parallel masked");
    assert_eq!(parse("declare target").unwrap().kind(), DirectiveKind::BeginDeclareTarget);
    for text in ["declare target(a)", "declare target to(a)"] {
        assert_eq!(parse(text).unwrap().clauses[0].kind, ClauseKind::Enter);
    }
    assert_eq!(parse("ordered depend(source)").unwrap().association(), Association::Standalone);
}

fn split(text: &str) -> String {
    let clause = |clause: &Clause| {
        let items: Vec<_> = clause.items().iter().map(|item| item.span.of(text)).collect();
        format!(" {}({})", clause.kind.name(), items.join(","))
    };
    let leaf = |leaf: &Leaf| {
        leaf.kind.name().to_owned() + &leaf.clauses.iter().map(clause).collect::<String>()
    };
    parse(text).unwrap().leaves(text).iter().map(leaf).collect::<Vec<_>>().join(" | ")
}

#[test]
fn clauses_reach_their_leaves() {
    assert_eq!(
        split(
            "target teams distribute parallel for reduction(+: s, h[:n]) map(h[:n]) firstprivate(f) private(p) nowait"
        ),
        "target map(s) map(h[:n]) firstprivate(f) nowait() | teams shared(s,h) shared(f) \
         | parallel shared(s,h) shared(f) | for reduction(s,h[:n]) firstprivate(f) private(p)"
    );
    assert_eq!(
        split("teams distribute simd reduction(+: s) lastprivate(l) allocate(l)"),
        "teams reduction(s) shared(l) | distribute lastprivate(l) allocate(l)"
    );
    assert_eq!(
        split("target parallel if(parallel: c) thread_limit(4) firstprivate(a) default(none)"),
        "target thread_limit() firstprivate(a) | parallel if() firstprivate(a) default()"
    );
}

#[test]
fn nesting_is_limited() {
    let text = format!("parallel if{}x{}", "(".repeat(100_000), ")".repeat(100_000));
    assert!(parse(&text).unwrap_err().message.contains("nest"));
}

/// Whatever the text, there is no panic and every span can slice it.
fn exercise(text: &str) {
    let spans = match parse(text) {
        Ok(directive) => {
            assert!(!directive.leaves(text).is_empty());
            directive.operands()
        }
        Err(error) => vec![error.span],
    };
    for span in spans {
        assert!(text.get(span.start..span.end).is_some(), "{span:?} in {text}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 3000,
        rng_seed: RngSeed::Fixed(52),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_text_is_parsed_or_refused(name in proptest::sample::select(DirectiveKind::ALL), rest in "\\PC{0,40}") {
        exercise(&format!("{} {rest}", name.name()));
    }

    #[test]
    fn a_damaged_directive_is_parsed_or_refused(
        text in proptest::sample::select(VALID),
        at in any::<proptest::sample::Index>(),
        removed in 0..12usize,
        inserted in "[:,?*<>=. a1é\"]{0,3}|\\(\\)|\\[\\]",
    ) {
        let start = at.index(text.len());
        exercise(&format!("{}{inserted}{}", &text[..start], &text[text.len().min(start + removed)..]));
    }
}
