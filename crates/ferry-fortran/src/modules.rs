//! Flang's module files, which are Fortran text under a header with a checksum.

use std::fs;
use std::path::PathBuf;

const HEADER: &str = "\u{feff}!mod$ v1 sum:";

/// The file for a module's text.
pub fn with_header(text: &str) -> String {
    format!("{HEADER}{}\n{text}", checksum(text))
}

pub fn is_flangs(file: &[u8]) -> bool {
    file.starts_with(HEADER.as_bytes())
}

/// FNV-1a, which Flang verifies when it reads the file.
fn checksum(text: &str) -> String {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step))
}

/// Adds what Flang leaves out of the module files that it has written for one source file: which
/// variables are `declare target`. `declared` has each symbol, and whether it is `link`.
pub fn complete(files: &mut [String], declared: &[(String, bool)]) {
    for index in 0..files.len() {
        let Some((_, text)) = files[index].split_once('\n') else { continue };
        let module = text.lines().find_map(|it| it.strip_prefix("module "));
        // The symbol of a `bind(c)` variable says nothing of its module.
        let is_bound = |symbol: &str| text.contains("bind(c") && text.contains(symbol);
        let own = declared.iter().filter(|(symbol, _)| match module_of(symbol) {
            None => !symbol.starts_with("_Q") && is_bound(symbol),
            own => own == module,
        });
        let comments: String = own.map(|(symbol, is_link)| comment(symbol, *is_link)).collect();
        replace(files, index, &[text, &comments].concat());
    }
}

/// Whether a module's variable is `link`, if its module file says that it is `declare target`.
pub(crate) fn declaration(symbol: &str, folders: &[PathBuf]) -> Option<bool> {
    let declares =
        |text: String| [false, true].into_iter().find(|&it| text.contains(&comment(symbol, it)));
    if symbol.starts_with("_Q") {
        let name = format!("{}.mod", module_of(symbol)?);
        return declares(folders.iter().find_map(|it| fs::read_to_string(it.join(&name)).ok())?);
    }
    let files = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path());
    let modules = files.filter(|it| it.extension().is_some_and(|it| it == "mod"));
    modules.flat_map(fs::read_to_string).find_map(declares)
}

fn comment(symbol: &str, is_link: bool) -> String {
    format!("! declare target {} {symbol}\n", if is_link { "link" } else { "enter" })
}

/// `physics` for `_QMphysicsEgravity`.
fn module_of(symbol: &str) -> Option<&str> {
    let (module, name) = symbol.strip_prefix("_QM")?.split_once('E')?;
    let is_name = |text: &str| !text.contains(|it: char| it.is_ascii_uppercase() || it == '.');
    (is_name(module) && is_name(name)).then_some(module)
}

/// A file names the checksums of the modules that it uses, so a change spreads to its users.
fn replace(files: &mut [String], index: usize, text: &str) {
    let Some((_, old)) = files[index].split_once('\n').filter(|(_, old)| *old != text) else {
        return;
    };
    let [old, new] = [old, text].map(|it| format!("!need$ {}", checksum(it)));
    files[index] = with_header(text);
    for user in 0..files.len() {
        if let Some((_, text)) = files[user].split_once('\n') {
            replace(files, user, &text.replace(&old, &new));
        }
    }
}
