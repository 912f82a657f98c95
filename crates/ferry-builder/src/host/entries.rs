//! Offload entries, which tie host addresses to names in the kept region IR.

use super::reverse;
use crate::region::{self, Body, Marker, Target, attribute};
use ferry_abi::image::{ENTRY_SECTION, ENTRY_VERSION, EntryKind};
use ferry_llvm::{Function, Linkage, Module, Value, Visibility};
use std::cell::LazyCell;
use std::collections::HashMap;

/// The byte whose address stands for each kernel.
pub type Kernels = HashMap<Function, Value>;

/// The symbols of a module that get entries.
pub struct Entries(Vec<Entry>);

struct Entry {
    symbol: Value,
    kind: EntryKind,
    /// The name that the host's symbol gets back once the region IR is kept.
    host_name: String,
}

impl Entries {
    /// Finds the symbols, and gives them the names and attributes that they have in kept IR.
    pub fn name(module: &Module, source: &str) -> Self {
        let unit = LazyCell::new(|| unit_hash(module, source));
        let mut entries = Vec::new();
        let variables = module.variables().into_iter();
        for symbol in variables.chain(module.functions().into_iter().map(|function| *function)) {
            let Some(kind) = kind_of(symbol) else { continue };
            let host_name = symbol.name();
            if symbol.is_local() {
                symbol.set_name(&format!("{host_name}.{:016x}", *unit));
                if symbol.attribute(attribute::SOURCE_NAME).is_none() {
                    symbol.set_attribute(attribute::SOURCE_NAME, &host_name);
                }
            }
            if kind == EntryKind::Indirect {
                symbol.set_attribute(attribute::INDIRECT, "");
            }
            entries.push(Entry { symbol, kind, host_name });
        }
        for call in reverse::calls(module) {
            name_kernel(call, || *unit).remove_attribute(attribute::KERNEL);
            let symbol = *reverse::detach(module, call);
            entries.push(Entry { symbol, kind: EntryKind::Kernel, host_name: symbol.name() });
        }
        for call in Marker::Target.calls(module) {
            let symbol = *name_kernel(call, || *unit);
            entries.push(Entry { symbol, kind: EntryKind::Kernel, host_name: symbol.name() });
        }
        Self(entries)
    }

    /// Whether the unit needs a device image.
    pub fn offloads(&self) -> bool {
        self.0.iter().any(|entry| entry.kind != EntryKind::Indirect)
    }

    pub fn emit(self, module: &Module) -> Kernels {
        let mut kernels = Kernels::new();
        let mut variables = Vec::new();
        for Entry { symbol, kind, host_name } in self.0 {
            let name = symbol.name();
            symbol.set_name(&host_name);
            let mut address = symbol;
            // The entry of a region that only the host runs has the address of its body.
            if let Some(kernel) =
                symbol.as_function().filter(|it| it.attribute(attribute::KERNEL).is_some())
            {
                kernel.make_internal();
                address = add_weak(module, &format!("{name}.region_id"), module.int(8).zero());
                kernels.insert(kernel, address);
            }
            variables.push(add_entry(module, kind, &name, address, symbol));
        }
        // Linkers may collect a section that only its start and stop symbols refer to.
        module.keep_all(&variables);
        kernels
    }
}

fn add_entry(module: &Module, kind: EntryKind, name: &str, address: Value, symbol: Value) -> Value {
    let has_size = symbol.is_variable() && symbol.value_type().is_sized();
    let size = if has_size { module.size_of(symbol.value_type()) } else { 0 };
    let fields = module.const_struct(&[
        module.int(16).const_int(ENTRY_VERSION.into()),
        module.int(16).const_int(kind as i64),
        module.const_i32(0),
        address,
        module.add_string(name),
        module.const_i64(size as i64),
    ]);
    // A declaration may not know the size, so its entry must not displace the definition's.
    let role = if symbol.is_declaration() { "import" } else { "entry" };
    let entry = add_weak(module, &format!(".omp_offloading.{role}.{name}"), fields);
    entry.set_section(ENTRY_SECTION);
    entry.set_alignment(8);
    if address.is_local() {
        // If the linker drops the symbol with its group, the entry has to go too.
        entry.copy_comdat(address);
    }
    entry
}

/// A constant of which each program or shared library has one.
fn add_weak(module: &Module, name: &str, value: Value) -> Value {
    let variable = module.add_constant(name, value);
    variable.set_linkage(Linkage::LLVMWeakAnyLinkage);
    variable.set_visibility(Visibility::LLVMHiddenVisibility);
    variable.set_comdat(Some(name));
    variable
}

fn kind_of(symbol: Value) -> Option<EntryKind> {
    if symbol.attribute(attribute::DEVICE_TYPE).as_deref() == Some("host") {
        return None;
    }
    if let Some(function) = symbol.as_function() {
        let may_be_null = symbol.linkage() == Linkage::LLVMExternalWeakLinkage;
        return (!may_be_null && is_address_taken(*function)).then_some(EntryKind::Indirect);
    }
    match symbol.attribute(attribute::DECLARE_TARGET).as_deref() {
        Some("link") => Some(EntryKind::LinkVariable),
        Some(_) => Some(EntryKind::Variable),
        None => is_virtual_table(symbol).then_some(EntryKind::Indirect),
    }
}

/// By the Itanium C++ ABI's name, or by the attribute of a Fortran type's table.
fn is_virtual_table(variable: Value) -> bool {
    let is_defined =
        !variable.is_declaration() && variable.linkage() != Linkage::LLVMAvailableExternallyLinkage;
    let is_fortrans = variable.attribute(attribute::TYPE_TABLE).is_some_and(|it| it == "root");
    is_defined && (variable.name().starts_with("_ZTV") || is_fortrans)
}

/// Whether the address may end up in the program's data.
fn is_address_taken(value: Value) -> bool {
    value.uses().into_iter().any(|operand| {
        let user = operand.user;
        if user.is_call() {
            let is_callee = operand.index + 1 == user.operand_count();
            let name = user.callee().map(|callee| callee.name()).unwrap_or_default();
            let is_hook = ["__cxa_", "__ferry_", "llvm."].iter().any(|it| name.starts_with(it));
            !is_callee && (!is_hook || is_capture(user, operand.index))
        } else if user.is_variable() {
            let is_copy = user.linkage() == Linkage::LLVMAvailableExternallyLinkage;
            !is_copy && !user.name().starts_with("llvm.")
        } else if user.is_instruction() {
            true
        } else {
            // A function's own operand is its personality.
            user.as_function().is_none() && is_address_taken(user)
        }
    })
}

fn is_capture(call: Value, operand: usize) -> bool {
    Body::of(call).is_some_and(|body| operand > body.operand)
}

/// Units that hold the same inline function give its kernels the same names, unless their flags
/// made the kernels' parameters differ.
fn name_kernel(call: Value, unit: impl FnOnce() -> u64) -> Function {
    let kernel = Target::of(call).body.function;
    let (parent, ident) = (region::source_function(kernel), region::ident_text(call));
    let mut fields = ident.trim_end_matches(';').rsplit(';');
    let (column, line) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
    let is_inline =
        matches!(parent.linkage(), Linkage::LLVMLinkOnceODRLinkage | Linkage::LLVMWeakODRLinkage);
    let owner = if is_inline { hash(parent.name().as_bytes()) } else { unit() };
    let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let parent_name: String = parent.name().chars().map(plain).collect();
    // One macro may expand to several kernels at one place.
    let names = (0..).map(|twin| {
        let shape = hash(format!("{column} {twin} {:?}", kernel.value_type()).as_bytes());
        format!("__omp_offloading_{:x}_{:x}_{parent_name}_l{line}", owner >> 32, shape >> 32)
    });
    let module = kernel.module();
    let name = names.into_iter().find(|name| module.function(name).is_none());
    kernel.set_name(&name.unwrap_or_default());
    kernel.set_linkage(Linkage::LLVMWeakODRLinkage);
    kernel.set_attribute(attribute::KERNEL, &ident);
    if !Target::of(call).thread_limit.is_zero() {
        kernel.set_attribute(attribute::THREAD_LIMIT, "");
    }
    kernel
}

/// Tells the units of a program apart, wherever they were compiled.
fn unit_hash(module: &Module, source: &str) -> u64 {
    let symbols = module.variables().into_iter().chain(module.functions().into_iter().map(|f| *f));
    let is_strong =
        |it: &Value| !it.is_declaration() && it.linkage() == Linkage::LLVMExternalLinkage;
    // No other unit of the program can define these.
    let names: Vec<String> = symbols.filter(is_strong).map(Value::name).collect();
    if names.is_empty() {
        return hash(&module.to_bitcode());
    }
    let file = source.rsplit('/').next().unwrap_or_default();
    hash(format!("{file} {}", names.join(" ")).as_bytes())
}

/// FNV-1a. Unlike the standard library's hash, it will never change.
fn hash(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    // The padding carries the last bytes into the high half.
    bytes.iter().chain(&[0; 8]).fold(0xcbf2_9ce4_8422_2325, step)
}
