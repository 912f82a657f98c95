//! The target interface: all that is particular to NVIDIA's GPUs and that lowering depends on.
//!
//! The other passes ask this module for limits, address spaces, special registers, barriers and
//! shuffles, and recognise those operations through it. `legalize` and `library` hold the rest: the
//! instructions and functions that the target lacks.

use crate::{Result, internal};
use ferry_abi::isa::Isa;
use ferry_abi::side_table::WIDEST_ACCESS;
use ferry_llvm::{Builder, Function, Linkage, Module, Position, TargetMachine, Value};

pub const GLOBAL_SPACE: u32 = 1;
pub const SHARED_SPACE: u32 = 3;
pub const LOCAL_SPACE: u32 = 5;
pub const WARP: i32 = 32;

/// In a team.
pub const MOST_THREADS: u64 = 1024;
/// The shared memory that a kernel may declare.
pub const SHARED_BYTES: u64 = 48 * 1024;
/// Each is passed in 8 bytes at most, and a launch has 4,096.
pub const MOST_PARAMETERS: usize = 512;
pub const KERNEL_CONVENTION: u32 = 71;

const DYNAMIC_SHARED: &str = "__ferry_dynamic_shared";
const INTRINSICS: &str = "llvm.nvvm.";

pub fn machine(level: u8, isa: Isa) -> Result<TargetMachine> {
    let (target, version) = (format!("sm_{}", isa.target), format!("+ptx{}", isa.version));
    let mut machine =
        TargetMachine::new("nvptx64-nvidia-cuda", &target, &version, level).map_err(internal)?;
    machine.vectorize = false;
    Ok(machine)
}

/// Whether an instruction calls an intrinsic that only this target has.
pub fn is_target_intrinsic(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.name().starts_with(INTRINSICS))
}

fn call_intrinsic(builder: &Builder, name: &str, arguments: &[Value]) -> Value {
    builder.call(builder.module().intrinsic(&format!("{INTRINSICS}{name}"), &[]), arguments)
}

/// A special register, for axis 0, 1 or 2 of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Thread(u8),
    BlockSize(u8),
    Block(u8),
    Blocks(u8),
}

impl Register {
    pub fn read(self, builder: &Builder) -> Value {
        call_intrinsic(builder, &self.intrinsic(), &[])
    }

    /// The register that an instruction reads.
    pub fn of(instruction: Value) -> Option<Self> {
        let name = instruction.callee()?.name();
        let name = name.strip_prefix(INTRINSICS)?;
        let kinds = [Self::Thread, Self::BlockSize, Self::Block, Self::Blocks];
        (0..3).flat_map(|axis| kinds.map(|kind| kind(axis))).find(|it| it.intrinsic() == name)
    }

    fn intrinsic(self) -> String {
        let (name, axis) = match self {
            Self::Thread(axis) => ("tid", axis),
            Self::BlockSize(axis) => ("ntid", axis),
            Self::Block(axis) => ("ctaid", axis),
            Self::Blocks(axis) => ("nctaid", axis),
        };
        format!("read.ptx.sreg.{name}.{}", ["x", "y", "z"][usize::from(axis)])
    }
}

pub fn thread(builder: &Builder) -> Value {
    Register::Thread(0).read(builder)
}

pub fn team_size(builder: &Builder) -> Value {
    Register::BlockSize(0).read(builder)
}

pub fn team(builder: &Builder) -> Value {
    Register::Block(0).read(builder)
}

pub fn teams(builder: &Builder) -> Value {
    Register::Blocks(0).read(builder)
}

/// Whether the caller is thread 0, which runs the team's serial code.
pub fn is_main_thread(builder: &Builder) -> Value {
    builder.equal(thread(builder), builder.module().const_i32(0))
}

const EXACT_BLOCK: &str = "nvvm.reqntid";
const LARGEST_BLOCK: &str = "nvvm.maxntid";

/// Promises the assembler the dimensions of a kernel's blocks, by which it allots registers.
pub fn require_block(entry: Function, [x, y, z]: [u32; 3]) {
    entry.set_attribute(EXACT_BLOCK, &format!("{x},{y},{z}"));
}

pub fn limit_block(entry: Function, threads: u64) {
    entry.set_attribute(LARGEST_BLOCK, &threads.to_string());
}

pub fn limit_registers(entry: Function, registers: u32) {
    entry.set_attribute("nvvm.maxnreg", &registers.to_string());
}

pub fn has_launch_bounds(entry: Function) -> bool {
    [EXACT_BLOCK, LARGEST_BLOCK].iter().any(|key| entry.attribute(key).is_some())
}

/// Whether a generic address is in the caller's stack.
pub fn is_on_stack(builder: &Builder, pointer: Value) -> Value {
    call_intrinsic(builder, "isspacep.local", &[pointer])
}

/// The generic address of a new variable in shared memory.
pub fn shared_variable(module: &Module, name: &str, size: u64, alignment: u32) -> Value {
    let ty = module.int(8).array(size.max(1));
    let variable = module.add_variable(name, ty, SHARED_SPACE);
    variable.set_alignment(alignment.max(1));
    // An address that may be null keeps the optimiser from loading what the program would not.
    // Such a load can race with a store, which harms no GPU, but which `sim` would report.
    variable.set_linkage(Linkage::LLVMExternalWeakLinkage);
    variable.const_pointer_cast(module.ptr())
}

/// The generic address of the shared memory that the launch adds.
pub fn dynamic_shared_memory(module: &Module) -> Value {
    let variable = module.variable(DYNAMIC_SHARED).unwrap_or_else(|| {
        let variable = module.add_variable(DYNAMIC_SHARED, module.int(8).array(0), SHARED_SPACE);
        variable.set_alignment(WIDEST_ACCESS as u32);
        variable.set_linkage(Linkage::LLVMExternalWeakLinkage);
        variable
    });
    variable.const_pointer_cast(module.ptr())
}

/// To be called once the optimiser has finished.
pub fn define_shared_variables(module: &Module) {
    for variable in module.variables() {
        if variable.name() == DYNAMIC_SHARED {
            variable.set_linkage(Linkage::LLVMExternalLinkage);
        } else if variable.is_declaration() && variable.ty().address_space() == SHARED_SPACE {
            variable.set_initializer(Some(variable.value_type().undef()));
            variable.make_internal();
        }
    }
}

/// The 32-bit `word` of the lane that is `distance` above the caller's. `mask` has the lanes that call.
pub fn shuffle_down(builder: &Builder, mask: Value, word: Value, distance: Value) -> Value {
    let last_lane = builder.module().const_i32(WARP - 1);
    call_intrinsic(builder, "shfl.sync.down.i32", &[mask, word, distance, last_lane])
}

/// Likewise, for the lane with that number.
pub fn shuffle_from(builder: &Builder, mask: Value, word: Value, lane: Value) -> Value {
    let last_lane = builder.module().const_i32(WARP - 1);
    call_intrinsic(builder, "shfl.sync.idx.i32", &[mask, word, lane, last_lane])
}

/// Clamps a `float` to the range from 0 to 1.
pub fn saturate(builder: &Builder, value: Value) -> Value {
    call_intrinsic(builder, "saturate.f", &[value])
}

/// The high word of an unsigned product, or else that of a signed one plus `added`. It is assembly,
/// since LLVM multiplies in full once it knows the sign of one factor.
pub fn multiply_high(builder: &Builder, a: Value, b: Value, added: Option<Value>) -> Value {
    let bits = a.ty().bits().unwrap_or(64);
    let text = match added {
        Some(_) => format!("mad.hi.s{bits} $0, $1, $2, $3;"),
        None => format!("mul.hi.u{bits} $0, $1, $2;"),
    };
    let operands: Vec<Value> = [a, b].into_iter().chain(added).collect();
    let class = if bits == 64 { "l" } else { "r" };
    let constraints = format!("={}", vec![class; operands.len() + 1].join(","));
    let call = builder.assembly(a.ty(), &text, &constraints, &operands);
    call.add_flag_at(Position::Function, "memory", 0);
    ["nounwind", "willreturn"].into_iter().for_each(|flag| call.add_flag(flag));
    call
}

pub fn warp_barrier(builder: &Builder, mask: Value) {
    call_intrinsic(builder, "bar.warp.sync", &[mask]);
}

/// Inline assembly that Ferry emits to order memory accesses. An attribute of the call says which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// All threads of the block meet.
    Block,
    /// It has no instruction, and only holds the compiler back.
    Compiler,
}

impl Barrier {
    pub fn of(instruction: Value) -> Option<Self> {
        let is_marked = |kind: &Self| instruction.attribute(kind.mark()).is_some();
        instruction.is_call().then(|| [Self::Block, Self::Compiler].into_iter().find(is_marked))?
    }

    fn mark(self) -> &'static str {
        match self {
            Self::Block => "ferry-block-barrier",
            Self::Compiler => "ferry-compiler-barrier",
        }
    }

    /// No memory access moves across it, and it is never copied into two branches.
    fn emit(self, builder: &Builder, text: &str) {
        let call = builder.assembly(builder.module().void(), text, "~{memory}", &[]);
        ["convergent", "nounwind"].into_iter().for_each(|flag| call.add_flag(flag));
        call.set_attribute(self.mark(), "");
    }
}

pub fn compiler_barrier(builder: &Builder) {
    Barrier::Compiler.emit(builder, "");
}

/// Has the block meet that many times in a row. `index` is the barrier's in the side table, for `sim`.
///
/// The instruction is `barrier.sync`, at which the threads of a warp may meet from different
/// places. The other two forms fail on sm_90:
///
/// - `bar.sync` promises that a warp arrives together. LLVM threads jumps between tests of the
///   thread number, and `ptxas` doesn't rejoin a warp in the loops that result.
/// - When a warp meets from two places, all of it runs the instructions of one. For `barrier.red`
///   those differ in the register that gets the result.
pub fn block_barrier(builder: &Builder, index: Option<usize>, meetings: usize) {
    const INSTRUCTION: &str = "barrier.sync 0;";
    let note = index.map(|index| format!(" // ferry.barrier {index}")).unwrap_or_default();
    let rest = format!("\n\t{INSTRUCTION}").repeat(meetings - 1);
    Barrier::Block.emit(builder, &format!("{INSTRUCTION}{note}{rest}"));
}
