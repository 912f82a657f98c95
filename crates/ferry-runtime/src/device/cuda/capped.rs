//! Copies of PTX entries under a register cap, for teams that the usual code is too large for.
//!
//! The copies go into the same module as the originals. A second module would have a second set of
//! the program's variables.

use crate::device::MAX_THREADS;

pub fn name(symbol: &str) -> String {
    format!("{symbol}_capped")
}

/// The PTX with a copy of each of these entries that can run the largest team, and a NUL.
pub fn with_copies<'a>(ptx: &str, symbols: impl Iterator<Item = &'a str>) -> String {
    let copies: String = symbols.filter_map(|symbol| copy(ptx, symbol)).collect();
    format!("{ptx}\n{copies}\0")
}

fn copy(ptx: &str, symbol: &str) -> Option<String> {
    let (_, entry) = ptx.split_once(&format!(".entry {symbol}("))?;
    let (parameters, rest) = entry.split_once(')')?;
    // Its own bounds, before the body, give way to ours. Blocks inside the body are indented, or
    // end in a comment.
    let (body, _) = rest.split_once("\n{")?.1.split_once("\n}\n")?;
    let name = name(symbol);
    Some(format!(".visible .entry {name}({parameters})\n.maxntid {MAX_THREADS}\n{{{body}\n}}\n"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_named_entry_is_copied() {
        let ptx = ".entry k2()\n{\n\tret;\n}\n.entry k(\n.param .u64 p\n)\n.minnctapersm 1\n{\n\t{\n\t}\n}\n";
        let copy = ".visible .entry k_capped(\n.param .u64 p\n)\n.maxntid 1024\n{\n\t{\n\t}\n}\n";
        assert_eq!(super::with_copies(ptx, ["k"].into_iter()), format!("{ptx}\n{copy}\0"));
    }
}
