//! Rewrites OpenMP C and C++ into plain source that compiles to region IR.
//!
//! The input is the output of `clang -E`, with its line markers. The result is compiled as
//! preprocessed input. [`rewrite`] lists the stages.

mod binding;
mod emit;
#[doc(hidden)]
pub mod fuzz;
mod import;
mod lower;
mod messages;
mod syntax;
mod variants;

pub use binding::libclang_version;
use ferry_diagnostic::Diagnostic;
pub use import::{VariantTable, import};
pub use messages::{SUPPORT_FILE, without_generated_names};
use syntax::TokenKind;

/// The result of a step that stops at its first error.
type Outcome<T = ()> = Result<T, Box<Diagnostic>>;

/// The headers that Ferry ships, as `(file name, text)`. They belong on the include path.
pub const HEADERS: &[(&str, &str)] =
    &[("omp.h", include_str!("../include/omp.h")), ("ompx.h", include_str!("../include/ompx.h"))];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub language: Language,
    /// The flags that change how the preprocessed text is parsed: `-std=`, `--target=`, `-f...`.
    pub clang_arguments: Vec<String>,
    /// As `-fopenmp-version` writes it: 45, 50, 51, 52 or 60.
    pub openmp_version: u32,
    /// False under `-foffload=disable`.
    pub offload: bool,
    /// `-fferry-check`.
    pub is_checked: bool,
    pub prefixes: PrefixMap,
}

/// What `-ffile-prefix-map=OLD=NEW` asks for, in the order given.
#[derive(Clone, Debug, Default)]
pub struct PrefixMap(pub Vec<(String, String)>);

impl PrefixMap {
    /// The name that an object has for a source file. As in debug info, the last match counts.
    pub fn apply(&self, path: &str) -> String {
        let replace = |(old, new): &(String, String)| Some(new.clone() + path.strip_prefix(old)?);
        self.0.iter().rev().find_map(replace).unwrap_or_else(|| path.to_owned())
    }
}

#[derive(Debug)]
pub struct Rewritten {
    pub text: Vec<u8>,
    pub warnings: Vec<Diagnostic>,
    pub variants: VariantTable,
}

/// Whether [`rewrite`] may have anything to do.
pub fn has_directives(preprocessed: &[u8]) -> bool {
    memchr::memmem::find_iter(preprocessed, b"omp").any(|offset| {
        let before = preprocessed[..offset].trim_ascii_end();
        if variants::has_attribute_directive(before, &preprocessed[offset + "omp".len()..]) {
            return true;
        }
        let line = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
        before.ends_with(b"pragma") && syntax::omp_pragma_text(&preprocessed[line..]).is_some()
    })
}

/// Whether a correct file is valid C or C++ as well. One with variant ranges defines functions twice.
pub fn parses_without_openmp(preprocessed: &[u8]) -> bool {
    let spellings = [b"begin declare variant", b"begin declare_variant"];
    spellings.iter().all(|text| memchr::memmem::find(preprocessed, *text).is_none())
}

/// Replaces every directive by plain code. The errors may have warnings among them.
pub fn rewrite(preprocessed: &[u8], options: &Options) -> Result<Rewritten, Vec<Diagnostic>> {
    let stages = || {
        let source = variants::normalize(syntax::Source::new(preprocessed), options)
            .map_err(|error| vec![*error])?;
        let tree = syntax::Tree::new(&source)?;
        refuse_module_unit(&source, &tree, options).map_err(|error| vec![*error])?;
        let bindings = binding::Bindings::new(&source, &tree, options)?;
        lower::lower(&source, &tree, &bindings, options)
    };
    // Binding recurses as deep as the longest chain of operators in the user's code.
    const STACK_BYTES: usize = 512 << 20;
    std::thread::scope(|scope| {
        let worker =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, stages);
        match worker.map(|worker| worker.join()) {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => std::panic::resume_unwind(panic),
            Err(_) => stages(),
        }
    })
}

/// Importers would instantiate a module's regions without having been rewritten themselves.
fn refuse_module_unit(source: &syntax::Source, tree: &syntax::Tree, options: &Options) -> Outcome {
    let mut words = (0..).map(|token| (source.kind(token), source.spelling(token)));
    let first = words.find(|&(kind, word)| {
        !matches!(kind, Some(TokenKind::Directive | TokenKind::Pragma)) && word != "export"
    });
    match (options.language, first, tree.constructs.first()) {
        (Language::Cxx, Some((_, "module")), Some(construct)) => {
            let error = source.error(construct.pragma.start, "Ferry has no OpenMP in a C++ module");
            Err(error.help("move this code to a source file that imports the module").into())
        }
        _ => Ok(()),
    }
}
