//! `ferry profile`: its tables, its advice, and its files in the hands of their readers.

use super::runtime::project_with;
use serde_json::Value;

#[test]
fn each_piece_of_advice_is_given_to_its_program_and_not_to_the_mended_twin() {
    let mut project =
        project_with("profile", "ferry-cc -O2 -Wall -Wextra -Werror advice.c -o advice");
    let data = ["repeated-copy", "unread-copy", "repeated-allocation"];
    let kernels = ["few-teams", "uncoalesced", "generic-mode"];
    for (device, kinds) in [("cpu", data), ("cuda", data), ("sim", data), ("sim", kernels)] {
        project.device = device;
        for kind in kinds {
            let (command, warning) =
                (format!("ferry profile advice -- {kind}"), format!("warning[{kind}]"));
            project.passes(&command, &[&warning, "advice.c:", "cost: ", "help: "]);
            let mended = project.passes(&format!("{command} mended"), &["Kernels on"]);
            assert!(!mended.contains("warning"), "{kind} on {device}:\n{mended}");
        }
    }
}

#[test]
fn a_killed_program_leaves_a_trace_and_a_page_in_which_its_text_stays_text() {
    let name = "a\"<img src=x>&'\u{e9}.c";
    let project = project_with("profile", "true");
    project.write(name, project.read("killed.c"));
    let profile = "ferry-cc -O2 a\\\"*.c -o killed && ferry profile --trace t.json --html t.html killed -- 150000";
    project.expect(profile, 137, &[&format!("{name}:9"), "150000", "to device"]);

    let trace: Value = serde_json::from_slice(&project.read("t.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert_eq!(events.iter().filter(|event| event["ph"] == "X").count(), 100_000);
    assert_eq!(events.last().unwrap()["name"], format!("kernel {name}:9"));

    let browser = "chromium --headless --disable-gpu --disable-background-networking --no-first-run \
                   --disable-component-update --user-data-dir=browser \
                   $([ $(id -u) = 0 ] && echo --no-sandbox) --dump-dom t.html 2>/dev/null | cut -c 1-400";
    let page = project.passes(
        browser,
        &[
            "<title>Profile of killed</title>",
            // The script has run.
            ">100000 events.",
            "// &lt;/script&gt;&lt;script&gt;document.title = \"broken\"&lt;/script&gt; &amp;amp;",
            "<h2>a\"&lt;img src=x&gt;&amp;'\u{e9}.c</h2>",
            "mode; barriers: 0",
        ],
    );
    assert_eq!(page.matches("<script").count(), 2);
}

#[test]
fn each_rank_has_its_own_files_and_the_simulator_shows_no_times() {
    let mut project = project_with("profile", "ferry-cc -O2 advice.c -o advice");
    project.device = "sim";
    let profile = "OMPI_COMM_WORLD_RANK=3 ferry profile --trace t.json advice -- uncoalesced";
    let report = project
        .passes(&format!("{profile} && test -s t.rank3.json"), &["Rank 3", "Counts by line"]);
    assert!(
        !report.split_whitespace().any(|word| ["time", "us", "ms"].contains(&word)),
        "{report}"
    );
    let mut kernels = report.lines().skip_while(|line| !line.starts_with("Kernels on"));
    let instructions = kernels.nth(2).and_then(|row| row.split_whitespace().nth(2)).unwrap();
    assert!(instructions.parse::<u64>().unwrap() > 1000, "{report}");
    project.fails("ferry profile --html missing/t.html advice", &["cannot write `missing/t.html`"]);
}
