//! A safe wrapper over the few libclang calls that binding needs.
//!
//! The library is loaded on first use, so that a file without directives does not pay for it.

use clang_sys::*;
use std::ffi::{CStr, CString, c_char, c_int, c_longlong, c_uint, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::OnceLock;

/// Debian's name, LLVM's own, and conda-forge's, which is the same for every version.
const LIBRARY_NAMES: [&str; 3] = ["libclang-22.so.1", "libclang.so.22.1", "libclang.so.13"];

macro_rules! functions {
    ($($field:ident = $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Functions {
            fn find(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the function's prototype in `clang-c/Index.h`, and the
                // library is never unloaded.
                unsafe { Ok(Self { $($field: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    version = clang_getClangVersion() -> CXString;
    create_index = clang_createIndex(c_int, c_int) -> CXIndex;
    dispose_index = clang_disposeIndex(CXIndex);
    parse = clang_parseTranslationUnit(CXIndex, *const c_char, *const *const c_char, c_int,
        *mut CXUnsavedFile, c_uint, CXTranslationUnit_Flags) -> CXTranslationUnit;
    dispose_unit = clang_disposeTranslationUnit(CXTranslationUnit);
    root = clang_getTranslationUnitCursor(CXTranslationUnit) -> CXCursor;
    diagnostic_count = clang_getNumDiagnostics(CXTranslationUnit) -> c_uint;
    diagnostic = clang_getDiagnostic(CXTranslationUnit, c_uint) -> CXDiagnostic;
    severity = clang_getDiagnosticSeverity(CXDiagnostic) -> CXDiagnosticSeverity;
    diagnostic_text = clang_getDiagnosticSpelling(CXDiagnostic) -> CXString;
    diagnostic_location = clang_getDiagnosticLocation(CXDiagnostic) -> CXSourceLocation;
    dispose_diagnostic = clang_disposeDiagnostic(CXDiagnostic);
    characters = clang_getCString(CXString) -> *const c_char;
    dispose_string = clang_disposeString(CXString);
    file_location = clang_getFileLocation(CXSourceLocation, *mut CXFile, *mut c_uint, *mut c_uint,
        *mut c_uint);
    range_start = clang_getRangeStart(CXSourceRange) -> CXSourceLocation;
    range_end = clang_getRangeEnd(CXSourceRange) -> CXSourceLocation;
    visit = clang_visitChildren(CXCursor, CXCursorVisitor, CXClientData) -> c_uint;
    extent = clang_getCursorExtent(CXCursor) -> CXSourceRange;
    location = clang_getCursorLocation(CXCursor) -> CXSourceLocation;
    spelling = clang_getCursorSpelling(CXCursor) -> CXString;
    referenced = clang_getCursorReferenced(CXCursor) -> CXCursor;
    canonical = clang_getCanonicalCursor(CXCursor) -> CXCursor;
    parent = clang_getCursorSemanticParent(CXCursor) -> CXCursor;
    pattern = clang_getSpecializedCursorTemplate(CXCursor) -> CXCursor;
    mangling = clang_Cursor_getMangling(CXCursor) -> CXString;
    unified_name = clang_getCursorUSR(CXCursor) -> CXString;
    linkage = clang_getCursorLinkage(CXCursor) -> CXLinkageKind;
    has_global_storage = clang_Cursor_hasVarDeclGlobalStorage(CXCursor) -> c_int;
    thread_storage = clang_getCursorTLSKind(CXCursor) -> CXTLSKind;
    is_bit_field = clang_Cursor_isBitField(CXCursor) -> c_uint;
    is_static_method = clang_CXXMethod_isStatic(CXCursor) -> c_uint;
    is_expression = clang_isExpression(CXCursorKind) -> c_uint;
    evaluate = clang_Cursor_Evaluate(CXCursor) -> *mut c_void;
    result_kind = clang_EvalResult_getKind(*mut c_void) -> CXEvalResultKind;
    result_integer = clang_EvalResult_getAsLongLong(*mut c_void) -> c_longlong;
    dispose_result = clang_EvalResult_dispose(*mut c_void);
    cursor_type = clang_getCursorType(CXCursor) -> CXType;
    canonical_type = clang_getCanonicalType(CXType) -> CXType;
    unqualified_type = clang_getUnqualifiedType(CXType) -> CXType;
    pointee = clang_getPointeeType(CXType) -> CXType;
    element = clang_getElementType(CXType) -> CXType;
    type_size = clang_Type_getSizeOf(CXType) -> c_longlong;
    is_const = clang_isConstQualifiedType(CXType) -> c_uint;
    type_spelling = clang_getTypeSpelling(CXType) -> CXString;
    type_declaration = clang_getTypeDeclaration(CXType) -> CXCursor;
    enum_integer_type = clang_getEnumDeclIntegerType(CXCursor) -> CXType;
}

/// Loads the library, and says which version it is or why it can't be used.
pub fn libclang_version() -> Result<String, String> {
    Ok(version(functions()?))
}

fn functions() -> Result<&'static Functions, String> {
    static FUNCTIONS: OnceLock<Result<Functions, String>> = OnceLock::new();
    Ok(FUNCTIONS.get_or_init(load).as_ref()?)
}

fn load() -> Result<Functions, String> {
    // SAFETY: libclang's initialisers only set up its own state.
    let open = |name| unsafe { libloading::Library::new(name) };
    let others = LIBRARY_NAMES[1..].iter();
    let library = open(LIBRARY_NAMES[0])
        .or_else(|first| others.copied().find_map(|name| open(name).ok()).ok_or(first));
    let functions = library
        .and_then(|library| Functions::find(Box::leak(Box::new(library))))
        .map_err(|error| format!("libclang 22 could not be loaded: {error}"))?;
    match version(&functions) {
        version if version.contains("version 22.") => Ok(functions),
        other => Err(format!("libclang 22 is needed, but the one found is {other}")),
    }
}

fn version(clang: &Functions) -> String {
    // SAFETY: the string comes from libclang, and is used once.
    unsafe { clang.string((clang.version)()) }
}

/// A parsed file.
pub struct Unit {
    clang: &'static Functions,
    index: CXIndex,
    raw: CXTranslationUnit,
}

impl Unit {
    pub fn parse(text: &[u8], arguments: &[&str]) -> Result<Self, String> {
        let clang = functions()?;
        let arguments: Vec<_> = arguments.iter().filter_map(|a| CString::new(*a).ok()).collect();
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        let name = c"preprocessed".as_ptr();
        let mut file = CXUnsavedFile {
            Filename: name,
            Contents: text.as_ptr().cast(),
            Length: text.len() as _,
        };
        // Names are bound in templates themselves, so their instances are not needed.
        let flags = CXTranslationUnit_Incomplete;
        // SAFETY: the strings outlive the call, and libclang copies the file's contents.
        let unit = unsafe {
            let index = (clang.create_index)(0, 0);
            let count = pointers.len() as c_int;
            let raw = (clang.parse)(index, name, pointers.as_ptr(), count, &mut file, 1, flags);
            Self { clang, index, raw }
        };
        if unit.raw.is_null() { Err("libclang could not parse the file".into()) } else { Ok(unit) }
    }

    pub fn root(&self) -> Cursor<'_> {
        // SAFETY: the unit is alive.
        Cursor { clang: self.clang, raw: unsafe { (self.clang.root)(self.raw) }, unit: PhantomData }
    }

    /// Each error's offset and message.
    pub fn errors(&self) -> Vec<(usize, String)> {
        let clang = self.clang;
        // SAFETY: the unit is alive, and each diagnostic is disposed of once, after its last use.
        unsafe {
            let error = |index| {
                let diagnostic = (clang.diagnostic)(self.raw, index);
                let error = ((clang.severity)(diagnostic) >= CXDiagnostic_Error).then(|| {
                    let offset = clang.offset((clang.diagnostic_location)(diagnostic));
                    (offset, clang.string((clang.diagnostic_text)(diagnostic)))
                });
                (clang.dispose_diagnostic)(diagnostic);
                error
            };
            (0..(clang.diagnostic_count)(self.raw)).filter_map(error).collect()
        }
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        // SAFETY: no cursor outlives the unit, and disposing of a null unit does nothing.
        unsafe {
            (self.clang.dispose_unit)(self.raw);
            (self.clang.dispose_index)(self.index);
        }
    }
}

impl Functions {
    /// # Safety
    /// `string` comes from libclang and is not used again.
    unsafe fn string(&self, string: CXString) -> String {
        // SAFETY: the characters are copied before they are disposed of.
        unsafe {
            let characters = (self.characters)(string);
            let text =
                (!characters.is_null()).then(|| CStr::from_ptr(characters).to_string_lossy());
            let text = text.unwrap_or_default().into_owned();
            (self.dispose_string)(string);
            text
        }
    }

    /// # Safety
    /// The location's unit is alive.
    unsafe fn offset(&self, location: CXSourceLocation) -> usize {
        let mut offset = 0;
        // SAFETY: libclang skips the results whose pointers are null.
        unsafe { (self.file_location)(location, null_mut(), null_mut(), null_mut(), &mut offset) };
        offset as usize
    }
}

/// A node of Clang's syntax tree.
#[derive(Clone, Copy)]
pub struct Cursor<'unit> {
    clang: &'static Functions,
    raw: CXCursor,
    unit: PhantomData<&'unit Unit>,
}

/// A canonical type.
#[derive(Clone, Copy)]
pub struct ClangType<'unit> {
    clang: &'static Functions,
    raw: CXType,
    unit: PhantomData<&'unit Unit>,
}

/// Methods that only ask libclang about `self.raw`, which they know as `$raw`.
macro_rules! queries {
    ($this:ident, $clang:ident, $raw:ident; $($(#[$doc:meta])* $name:ident -> $result:ty = $body:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name($this) -> $result {
            let ($clang, $raw) = ($this.clang, $this.raw);
            // SAFETY: the lifetime keeps the unit alive, and libclang answers a query about a node
            // of the wrong kind with a null or invalid value.
            unsafe { $body }
        }
    )*};
}

impl<'unit> Cursor<'unit> {
    pub fn kind(self) -> CXCursorKind {
        self.raw.kind
    }

    queries! {
        self, clang, raw;
        is_expression -> bool = (clang.is_expression)(raw.kind) != 0;
        spelling -> String = clang.string((clang.spelling)(raw));
        /// The offset of a declaration's name.
        offset -> usize = clang.offset((clang.location)(raw));
        range -> (usize, usize) = {
            let range = (clang.extent)(raw);
            (clang.offset((clang.range_start)(range)), clang.offset((clang.range_end)(range)))
        };
        referenced -> Self = Self { raw: (clang.referenced)(raw), ..self };
        first_declaration -> Self = Self { raw: (clang.canonical)(raw), ..self };
        parent -> Self = Self { raw: (clang.parent)(raw), ..self };
        /// What a declaration was instantiated from, or else itself.
        pattern -> Self = match (clang.pattern)(raw) {
            CXCursor { kind: clang_sys::CXCursor_InvalidFile, .. } => self,
            raw => Self { raw, ..self },
        };
        linker_name -> String = clang.string((clang.mangling)(raw));
        /// A name for a declaration in which `>` starts each list of template arguments.
        unified_name -> String = clang.string((clang.unified_name)(raw));
        has_linkage -> bool = (clang.linkage)(raw) > CXLinkage_NoLinkage;
        has_global_storage -> bool = (clang.has_global_storage)(raw) == 1;
        is_thread_local -> bool = (clang.thread_storage)(raw) != CXTLS_None;
        is_bit_field -> bool = (clang.is_bit_field)(raw) != 0;
        is_static_method -> bool = (clang.is_static_method)(raw) != 0;
        clang_type -> ClangType<'unit> = {
            let raw = (clang.canonical_type)((clang.cursor_type)(raw));
            ClangType { clang, raw, unit: PhantomData }
        };
        /// The value of a constant expression, or of a variable's constant initialiser.
        integer_value -> Option<i64> = {
            let result = (clang.evaluate)(raw);
            let is_integer = !result.is_null() && (clang.result_kind)(result) == CXEval_Int;
            let value = is_integer.then(|| (clang.result_integer)(result));
            (clang.dispose_result)(result);
            value
        };
    }

    pub fn children(self) -> Vec<Self> {
        extern "C" fn collect(child: CXCursor, _: CXCursor, list: CXClientData) -> c_int {
            // SAFETY: `list` is the vector below, which nothing else uses during the visit.
            unsafe { (*list.cast::<Vec<CXCursor>>()).push(child) };
            CXChildVisit_Continue
        }
        let mut children: Vec<CXCursor> = Vec::new();
        // SAFETY: the unit is alive, and `collect` takes the data for what it is.
        unsafe { (self.clang.visit)(self.raw, collect, (&raw mut children).cast()) };
        children.into_iter().map(|raw| Self { raw, ..self }).collect()
    }
}

impl ClangType<'_> {
    pub fn kind(self) -> CXTypeKind {
        self.raw.kind
    }

    /// Equal for equal types of one unit.
    pub fn identity(self) -> usize {
        self.raw.data[0].addr()
    }

    queries! {
        self, clang, raw;
        pointee -> Self = Self { raw: (clang.pointee)(raw), ..self };
        element -> Self = Self { raw: (clang.element)(raw), ..self };
        is_const -> bool = (clang.is_const)(raw) != 0;
        /// The size in bytes, or a negative `CXTypeLayoutError`.
        size -> i64 = (clang.type_size)(raw);
        unqualified_spelling -> String = match raw.kind {
            clang_sys::CXType_Invalid => String::new(),
            _ => clang.string((clang.type_spelling)((clang.unqualified_type)(raw))),
        };
        enum_integer_type -> Self = {
            let integer = (clang.enum_integer_type)((clang.type_declaration)(raw));
            Self { raw: (clang.canonical_type)(integer), ..self }
        };
    }
}
