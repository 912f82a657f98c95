//! The types of the builtins that only Clang's `nvptx` target has.

use super::libclang::{Cursor, Unit};
use crate::{Language, Options, Outcome};
use clang_sys as cx;
use ferry_diagnostic::Diagnostic;
use std::collections::HashMap;

/// Spells the type of each name that is such a builtin.
pub fn nvptx_builtin_types<'n>(
    names: impl Iterator<Item = &'n str>,
    options: &Options,
) -> Outcome<HashMap<String, String>> {
    // A call with too few arguments is an error, but still names its function.
    let calls: String = names.map(|name| format!("(void){name}();")).collect();
    let language = if options.language == Language::Cxx { "c++-cpp-output" } else { "cpp-output" };
    let arguments =
        ["--target=nvptx64-nvidia-cuda", "-march=sm_70", "-ferror-limit=0", "-x", language];
    let unit = Unit::parse(format!("void f(void) {{ {calls} }}").as_bytes(), &arguments)
        .map_err(|cause| Diagnostic::error(cause).help("run `ferry doctor`"))?;
    let mut types = HashMap::new();
    let mut pending = vec![unit.root()];
    while let Some(cursor) = pending.pop() {
        pending.extend(cursor.children());
        let function =
            Some(cursor).filter(|it| it.kind() == cx::CXCursor_DeclRefExpr).map(Cursor::referenced);
        if let Some(function) =
            function.filter(|it| it.clang_type().kind() == cx::CXType_FunctionProto)
        {
            let spelling = function.clang_type().unqualified_spelling();
            types.insert(function.spelling(), spelling.trim_end_matches(" noexcept").to_owned());
        }
    }
    Ok(types)
}
