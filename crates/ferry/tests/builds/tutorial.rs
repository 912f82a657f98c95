//! Runs the commands of the README and the tutorial, and compares what they print with what is shown.

use super::{Project, support};

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let page = std::fs::read_to_string(support::repository().join("docs/tutorial.md")).unwrap();
    let project = Project::new();
    project.passes("cp \"$EXAMPLES\"/jacobi/* .", &[]);
    assert!(follow(&project, &page) > 5);
}

#[test]
fn the_readme_shows_what_its_example_prints() {
    let page = std::fs::read_to_string(support::repository().join("README.md")).unwrap();
    let project = Project::new();
    project.write("fill.c", page.split("```c\n").nth(1).unwrap().split("```").next().unwrap());
    assert_eq!(follow(&project, &page), 1);
}

/// Returns how many commands the page has.
fn follow(project: &Project, page: &str) -> usize {
    let sessions = page.split("```console").skip(1).filter_map(|rest| rest.split("```").next());
    let steps: Vec<_> = sessions.flat_map(|session| session.split("\n$ ").skip(1)).collect();
    for step in &steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let printed = project.run(command).text;
        assert!(fits(&lines(shown), &lines(&printed)), "$ {command}\n{printed}");
    }
    steps.len()
}

/// Without blank lines, and with single spaces, since a table's widths depend on its numbers.
fn lines(text: &str) -> Vec<String> {
    let words = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    words.filter(|line| !line.is_empty()).collect()
}

/// A line of `...` stands for any lines, and `...` in a line for any text.
fn fits(shown: &[String], printed: &[String]) -> bool {
    match (shown, printed) {
        ([gap, rest @ ..], _) if gap == "..." => {
            (0..=printed.len()).any(|at| fits(rest, &printed[at..]))
        }
        ([line, shown @ ..], [other, printed @ ..]) => {
            let is_same = match line.split_once("...") {
                Some((start, end)) => {
                    other.strip_prefix(start).is_some_and(|rest| rest.ends_with(end))
                }
                None => line == other,
            };
            is_same && fits(shown, printed)
        }
        _ => shown.is_empty() && printed.is_empty(),
    }
}
