//! Findings as SARIF 2.1.0, which code-scanning services show beside the source.

use ferry_diagnostic::{Diagnostic, Label};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub fn log(findings: &[Diagnostic]) -> Value {
    let kinds: BTreeSet<_> = findings.iter().flat_map(|finding| &finding.kind).collect();
    let rules: Vec<_> = kinds.into_iter().map(|kind| json!({ "id": kind })).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "ferry", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": findings.iter().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(finding: &Diagnostic) -> Value {
    let notes = finding.notes.iter().map(|note| format!("\nnote: {note}"));
    let help = finding.help.iter().map(|help| format!("\nhelp: {help}"));
    let text: String = [finding.message.clone()].into_iter().chain(notes).chain(help).collect();
    let mut places: Vec<_> = finding.labels.iter().enumerate().map(location).collect();
    let related = places.split_off(places.len().min(1));
    json!({
        "ruleId": finding.kind,
        "level": finding.severity,
        "message": { "text": text },
        "locations": places,
        "relatedLocations": related,
    })
}

fn location((id, Label { location, text }): (usize, &Label)) -> Value {
    json!({
        "id": id,
        "message": { "text": text },
        "physicalLocation": {
            "artifactLocation": { "uri": uri(Path::new(&location.file)) },
            "region": { "startLine": location.line.max(1), "startColumn": location.column.max(1) },
        },
    })
}

/// Relative to the working folder where it can be, since services match it against a checkout.
fn uri(file: &Path) -> String {
    let relative = std::env::current_dir().ok().and_then(|folder| file.strip_prefix(folder).ok());
    let file = relative.unwrap_or(file);
    let escape = |&byte: &u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    let path: String = file.as_os_str().as_bytes().iter().map(escape).collect();
    if file.is_absolute() { format!("file://{path}") } else { path }
}
