//! The report as one HTML page that needs nothing else.
//!
//! Every piece of the user's text goes through [`Escaped`], or into JSON that holds no `<`.

use super::data::{Profile, line_of};
use super::source::{self, File, Note};
use super::tables::{Cell, Table};
use super::timeline::{self, Timeline};
use ferry_diagnostic::Diagnostic;
use std::fmt::{self, Display, Formatter, Write};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn write(name: &str, profile: &Profile, tables: &[Table], advice: &[Diagnostic]) -> String {
    let page = fmt::from_fn(|f| {
        let name = Escaped(name);
        writeln!(f, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">")?;
        writeln!(f, "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">")?;
        writeln!(f, "<meta name=\"viewport\" content=\"width=device-width\">")?;
        writeln!(f, "<title>Profile of {name}</title>\n<style>\n{STYLE}</style>")?;
        writeln!(f, "<h1>Profile of {name}</h1>")?;
        write_advice(f, advice)?;
        write_timeline(f, profile)?;
        tables.iter().try_for_each(|table| write_table(f, table))?;
        source::annotate(profile, advice).iter().try_for_each(|file| write_file(f, file))?;
        writeln!(f, "<script>\n{SCRIPT}</script>\n</html>")
    });
    page.to_string()
}

fn write_advice(f: &mut Formatter<'_>, advice: &[Diagnostic]) -> fmt::Result {
    if !advice.is_empty() {
        writeln!(f, "<h2>Advice</h2>")?;
    }
    for Diagnostic { message, labels, notes, help, .. } in advice {
        write!(f, "<div class=\"advice\"><b>{}</b>", prose(message))?;
        if let Some(label) = labels.first() {
            write!(f, " <a href=\"#{0}\">{0}</a>", Escaped(&line_of(&label.location)))?;
        }
        notes.iter().chain(help).try_for_each(|text| write!(f, "<p>{}</p>", prose(text)))?;
        writeln!(f, "</div>")?;
    }
    Ok(())
}

fn write_timeline(f: &mut Formatter<'_>, profile: &Profile) -> fmt::Result {
    writeln!(f, "<h2>Timeline</h2>")?;
    timeline::remarks(profile).iter().try_for_each(|remark| writeln!(f, "<p>{remark}</p>"))?;
    writeln!(f, "<canvas id=\"timeline\"></canvas>\n<p id=\"caption\"></p>")?;
    let json = serde_json::to_string(&Timeline::of(profile)).map_err(|_| fmt::Error)?;
    let json = json.replace('<', "\\u003c");
    writeln!(f, "<script type=\"application/json\" id=\"events\">{json}</script>")
}

fn write_table(f: &mut Formatter<'_>, table: &Table) -> fmt::Result {
    let class = |cell: &Cell| if cell.is_number { " class=\"number\"" } else { "" };
    write!(f, "<h2>{}</h2>\n<table class=\"figures\">\n<tr>", Escaped(&table.title))?;
    for cell in table.rows.iter().take(1).flatten() {
        write!(f, "<th{}>{}", class(cell), cell.heading)?;
    }
    for row in &table.rows {
        write!(f, "\n<tr>")?;
        for cell in row {
            let text = Escaped(&cell.text);
            match cell.is_place() {
                true => write!(f, "<td><a href=\"#{text}\">{text}</a>")?,
                false => write!(f, "<td{}>{text}", class(cell))?,
            }
        }
    }
    writeln!(f, "\n</table>")
}

fn write_file(f: &mut Formatter<'_>, file: &File) -> fmt::Result {
    let name = Escaped(&file.name);
    writeln!(f, "<h2>{name}</h2>")?;
    if file.is_missing {
        writeln!(
            f,
            "<p>Not found. To see its text, profile in the folder where it was compiled.</p>"
        )?;
    }
    writeln!(f, "<table class=\"source\">")?;
    let mut expected = 1;
    for (number, text, notes) in &file.lines {
        if *number != std::mem::replace(&mut expected, number + 1) {
            writeln!(f, "<tr><th>⋮<td><td>")?;
        }
        write!(f, "<tr id=\"{name}:{number}\"><th>{number}<td><code>{}</code><td>", Escaped(text))?;
        for Note { kind, text } in notes {
            write!(f, "<div class=\"{kind}\">{}</div>", prose(text))?;
        }
        writeln!(f)?;
    }
    writeln!(f, "</table>")
}

/// A message, with what it has in backticks set as code.
fn prose(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.split('`').enumerate().try_for_each(|(index, part)| match index % 2 {
            0 => Escaped(part).fmt(f),
            _ => write!(f, "<code>{}</code>", Escaped(part)),
        })
    })
}

/// Text that is safe in an element and in a quoted attribute.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' => write!(f, "&#{};", u32::from(character)),
            _ => f.write_char(character),
        })
    }
}
