//! Runs Clang's driver and compiler inside Ferry's process.
//!
//! That saves starting Clang several times for each file, and lets Ferry's work on a module be one
//! pass of Clang's own pipeline, so that every flag keeps its meaning. Clang frees little of what it
//! allocates, and may abort: call [`Job::run`] in a process that exists for one file.
//!
//! # Questions about Clang's tree
//!
//! A [`Job::source`] may ask five things that only the tree after instantiation can answer.
//!
//! **Types.** In each instance of its class template `__ferry::facts<T>`, the enumerator `is_closure`
//! says whether `T` is a lambda's type, and `is_constant_closure` whether it is one that nothing can change.
//! `has_virtual_base` is true of a class that has one, and `has_mutable_member` looks into arrays, bases and members.
//!
//! An argument `__ferry_type(mapper, (T *)pointer)` becomes a number `n`, unevaluated. Node `n - 1` of
//! `!ferry.types` describes `T`, or its element if it is an array, as it is mapped at that place:
//! `{mapper, size, data_size, parts, slots, statics, virtual_bases}`.
//!
//! - `mapper` is the function `__ferry_mapper_NAME` that is visible there and whose third parameter is
//!   a `T *`. If that name has none it is the one for `default`, and if the name is empty there is none.
//!   A third argument points to a class of the scope that a qualified name is looked up in.
//!   For a block's mapper it is the number in its `__ferry_block_mapper(function, type)`, and for none 0.
//! - Each of `parts` is a run of sub-objects in which a mapper applies: `{offset, count, type, vtable_offset}`.
//!   The last is 0, or says how far before the address in `T`'s vtable pointer a virtual base's offset is.
//! - Each of `slots` is a reference in a `T`, or a pointer in a closure:
//!   `{offset, kind, size, type, is_constant_closure, flag_count, flags..., bounds...}`. The kinds are
//!   0 a captured pointer, 1 a capture by reference, 2 a captured `this`, 3 a reference member,
//!   4 a union that may hold any of the first three. The slot exists only if the `bool` at each offset
//!   in `flags` is set. The rest describes the referent, whose size is multiplied by the `size_t` at
//!   each offset in `bounds`. Its `type` is 0 if there is nothing to say.
//! - `statics` has `{variable, type}` for the variables with static storage that a captured statement
//!   names after it has passed this number to `__ferry_bind_rest`.
//! - `virtual_bases` has the size of a `T` without them, and then each one's `vtable_offset` and like size.
//!
//! **List items.** `__ferry_base_pointer(__builtin_addressof(item), 0)` asks where the pointer is stored
//! that the item is reached through, and `__ferry_slot(...)` where the reference is, if the item is a
//! reference member. If there is one, the operands become an address, and one more than the offset from it.
//!
//! **Captures.** `__ferry_is_captured(sizeof(variable), (T *)0, ...)` becomes a `bool` literal: whether
//! a lambda in one of the types, or in what it refers to, has captured that variable by reference.
//!
//! **Dispatched calls.** In `__ferry_dispatch(0, __ferry_argument, ...)`, the 0 becomes the function that
//! the next statement calls. Each pointer that this call passes by value goes through
//! `__ferry_argument(pointer, position, is_listed)`; the last says whether it is a variable that is
//! also among the marker's operands from the seventh on.
//!
//! **Counterparts.** For each used instance of the function of [`Job::counterparts`] number `n`, the
//! module has the like instance of its counterpart, and `!ferry.counterparts` has a node
//! `{n, function, counterpart}`. The last is absent if there is no such instance.

use ferry_llvm::Module;
use llvm_sys::prelude::LLVMModuleRef;
use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null;

/// Where LLVM's programs were when Ferry was built.
pub const PROGRAMS_AT_BUILD_TIME: &str = env!("FERRY_LLVM_PROGRAMS");

/// One command line of Clang's, and the ways in which Ferry steps into it.
#[derive(Default)]
pub struct Job<'a> {
    /// The path of `clang`, by which it finds its headers and tools, and then its arguments.
    pub arguments: Vec<OsString>,
    /// The value of `-o`, and the file to write in its place.
    pub staging: Option<(&'a Path, &'a Path)>,
    /// Text to compile in place of the input file's.
    pub source: Option<&'a [u8]>,
    pub counterparts: &'a [Counterpart],
    /// Decides whether each of the compiler's diagnostics is printed.
    pub show: Option<&'a dyn Fn(Report) -> bool>,
    /// Hears the notes that follow a diagnostic, printed or not.
    pub on_note: Option<&'a dyn Fn(Report)>,
    /// Called when the source may hold an OpenMP directive, which Clang would skip.
    pub on_directive: Option<&'a dyn Fn()>,
    /// Changes the module before any pass has run.
    pub transform: Option<&'a dyn Fn(&Module)>,
    /// Changes it where the sanitisers do.
    pub after_optimizer: Option<&'a dyn Fn(&Module)>,
}

/// Asks for another function wherever one is used.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Counterpart {
    /// The offsets in [`Job::source`] of their names.
    pub function: usize,
    pub counterpart: usize,
    /// How many more parameters the counterpart has, each a `void *`.
    pub appended: usize,
    pub pairing: Pairing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Pairing {
    /// The best of the name's overloads that take the function's arguments.
    ByName,
    /// That very declaration.
    Declared,
    /// The same, if it would redeclare the function but for its name. Otherwise the request is void.
    IfRedeclared,
    /// What is called in that template's return type, a `decltype`. It has the function's template
    /// parameters, and then a pack for the types of the arguments.
    Called,
}

/// A diagnostic that Clang is about to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub file: String,
    pub line: u32,
    /// The name after `-W` that controls it, if there is one.
    pub flag: String,
    pub message: String,
    pub is_error: bool,
}

/// An option with its values, or an input file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Clang's usual spelling, such as `-o` for `--output=a`, or else [`Argument::INPUT`] or
    /// [`Argument::UNKNOWN`].
    pub name: String,
    /// As it was written; never empty.
    pub words: Vec<OsString>,
    /// Its first value, if it has one.
    pub value: OsString,
}

impl Argument {
    pub const INPUT: &str = "<input>";
    pub const UNKNOWN: &str = "<unknown>";
}

impl Job<'_> {
    /// Whether it succeeded. If not, Clang or the tool that it ran has said why.
    pub fn run(&self) -> bool {
        let words = Words::new(&self.arguments);
        let staging = self.staging.map(|(real, staged)| (c_string(real), c_string(staged)));
        let hooks = Hooks {
            output: staging.as_ref().map_or(null(), |(real, _)| real.as_ptr()),
            staged_output: staging.as_ref().map_or(null(), |(_, staged)| staged.as_ptr()),
            source: self.source.map_or(Text { start: null(), length: 0 }, |source| Text {
                start: source.as_ptr(),
                length: source.len(),
            }),
            counterparts: self.counterparts.as_ptr(),
            counterpart_count: self.counterparts.len(),
            context: self,
            show: self.show.map(|_| show as _),
            on_directive: self.on_directive.map(|_| on_directive as _),
            transform: self.transform.map(|_| transform as _),
            after_optimizer: self.after_optimizer.map(|_| after_optimizer as _),
        };
        // SAFETY: the strings and hooks outlive the call, after which Clang no longer uses them.
        unsafe {
            ferry_clang_run(
                words.pointers.as_ptr(),
                words.pointers.len(),
                (&raw const hooks).cast(),
            )
        }
    }
}

/// Expands response files and splits a command line as Clang's own table of options does.
pub fn parse_arguments(words: &[OsString]) -> Result<Vec<Argument>, String> {
    type Parsed = Result<Vec<Argument>, String>;

    extern "C" fn accept(
        parsed: *mut c_void,
        name: Text,
        words: *const *const c_char,
        count: usize,
        value: *const c_char,
    ) {
        // SAFETY: `parsed` is the local below, and the shim passes `count` words and a value, each
        // ending in a NUL.
        unsafe {
            let own = |word| OsStr::from_bytes(CStr::from_ptr(word).to_bytes()).to_owned();
            let words = std::slice::from_raw_parts(words, count).iter().copied().map(own).collect();
            if let Ok(arguments) = &mut *parsed.cast::<Parsed>() {
                arguments.push(Argument { name: name.to_text(), words, value: own(value) });
            }
        }
    }

    extern "C" fn refuse(parsed: *mut c_void, message: Text) {
        // SAFETY: `parsed` is the local below.
        unsafe { *parsed.cast::<Parsed>() = Err(message.to_text()) }
    }

    let words = Words::new(words);
    let mut parsed: Parsed = Ok(Vec::new());
    let context = (&raw mut parsed).cast();
    // SAFETY: the words outlive the call, and the callbacks match the context.
    unsafe {
        ferry_clang_parse(words.pointers.as_ptr(), words.pointers.len(), context, accept, refuse);
    }
    parsed
}

/// Clang's version, such as `22.1.8`.
pub fn version() -> &'static str {
    // SAFETY: the shim returns a string literal.
    unsafe { CStr::from_ptr(ferry_clang_version()) }.to_str().unwrap_or_default()
}

/// The file of Clang's library that this process has loaded.
pub fn library() -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and a successful `dladdr` sets its file name.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(ferry_clang_anchor(), &mut info) != 0)
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

/// An `argv`.
struct Words {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl Words {
    fn new(words: &[OsString]) -> Self {
        let strings: Vec<CString> = words.iter().map(c_string).collect();
        Self { pointers: strings.iter().map(|word| word.as_ptr()).collect(), _strings: strings }
    }
}

/// Arguments and paths come from the system, and so hold no NUL.
fn c_string(text: impl AsRef<OsStr>) -> CString {
    CString::new(text.as_ref().as_bytes()).unwrap_or_default()
}

#[repr(C)]
struct Text {
    start: *const u8,
    length: usize,
}

impl Text {
    fn to_text(&self) -> String {
        if self.length == 0 {
            return String::new();
        }
        // SAFETY: the shim lends texts that last for the callback that receives them.
        String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(self.start, self.length) })
            .into_owned()
    }
}

#[repr(C)]
struct RawReport {
    file: Text,
    flag: Text,
    message: Text,
    line: u32,
    is_error: bool,
    is_note: bool,
}

#[repr(C)]
struct Hooks<'a> {
    output: *const c_char,
    staged_output: *const c_char,
    source: Text,
    counterparts: *const Counterpart,
    counterpart_count: usize,
    context: &'a Job<'a>,
    show: Option<extern "C" fn(&Job, &RawReport) -> bool>,
    on_directive: Option<extern "C" fn(&Job)>,
    transform: Option<extern "C" fn(&Job, LLVMModuleRef)>,
    after_optimizer: Option<extern "C" fn(&Job, LLVMModuleRef)>,
}

extern "C" fn show(job: &Job, report: &RawReport) -> bool {
    let RawReport { file, flag, message, line, is_error, is_note } = report;
    let (file, flag, message) = (file.to_text(), flag.to_text(), message.to_text());
    let report = Report { file, line: *line, flag, message, is_error: *is_error };
    if *is_note {
        job.on_note.inspect(|on_note| on_note(report));
        return false;
    }
    job.show.is_none_or(|show| show(report))
}

extern "C" fn on_directive(job: &Job) {
    if let Some(on_directive) = job.on_directive {
        on_directive();
    }
}

extern "C" fn transform(job: &Job, module: LLVMModuleRef) {
    if let Some(transform) = job.transform {
        // SAFETY: Clang keeps the module, on this thread, until its job ends.
        transform(&unsafe { Module::borrowed(module) });
    }
}

extern "C" fn after_optimizer(job: &Job, module: LLVMModuleRef) {
    // SAFETY: as above.
    job.after_optimizer.inspect(|change| change(&unsafe { Module::borrowed(module) }));
}

unsafe extern "C" {
    fn ferry_clang_run(words: *const *const c_char, count: usize, hooks: *const c_void) -> bool;
    fn ferry_clang_parse(
        words: *const *const c_char,
        count: usize,
        context: *mut c_void,
        accept: extern "C" fn(*mut c_void, Text, *const *const c_char, usize, *const c_char),
        refuse: extern "C" fn(*mut c_void, Text),
    );
    safe fn ferry_clang_version() -> *const c_char;
    safe fn ferry_clang_anchor() -> *const c_void;
}
