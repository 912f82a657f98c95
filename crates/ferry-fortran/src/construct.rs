//! What passes from [`flatten`](crate::flatten) to [`build`](crate::build).
//!
//! Between the two, Flang's tools translate plain code in which calls of *placeholders* stand for
//! OpenMP. Each call has a number as its first argument, by which the types here refer to it.

use ferry_abi::map::MapFlags;
use ferry_builder::{AtomicOperator, Dependence, Division, MemoryOrder, ProcBind, Schedule};
use ferry_diagnostic::Location;

/// Every placeholder's name starts so.
pub const PLACEHOLDER: &str = "ferry.placeholder.";

/// `i1 (id)`. Where a construct has a body, the result branches to that or else past it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Anchor(pub u32);

/// `void (id, value)`, before a construct: a value that it takes.
#[derive(Clone, Copy, Debug)]
pub struct Operand(pub u32);

/// An operand that is an `alloca`, and stands for the type which that holds.
#[derive(Clone, Copy, Debug)]
pub struct TypeOperand(pub u32);

/// `T (id)`, in a body: a value that its construct supplies.
#[derive(Clone, Copy, Debug)]
pub struct Parameter(pub u32);

/// `ptr (id, ptr)`: an address under a name of its own, so that the uses which a clause redirects
/// can be told from the others.
#[derive(Clone, Copy, Debug)]
pub struct Alias(pub u32);

/// All that a file says in OpenMP.
#[derive(Default)]
pub struct Unit {
    /// By the symbol of their function.
    pub constructs: Vec<(String, Vec<Construct>)>,
    pub locals: Vec<Local>,
    /// Each stands for this thread's copy.
    pub threadprivates: Vec<Alias>,
    /// Each stands for the address of a type's table, which a descriptor holds.
    pub type_tables: Vec<Alias>,
    /// The symbols of `declare target` variables, and whether they are `link`.
    pub declared: Vec<(String, bool)>,
    pub requires: Vec<&'static str>,
}

/// An operand that shows a variable's `alloca`, or a dummy argument.
pub struct Local {
    pub address: Operand,
    /// A variable of the source is declared where the operand is. A temporary belongs wherever it
    /// is used.
    pub name: Option<String>,
    pub is_private_copy: bool,
}

pub struct Construct {
    pub anchor: Anchor,
    pub location: Location,
    pub kind: Kind,
    /// `None` for a stand-alone directive.
    pub body: Option<Vec<Construct>>,
}

pub enum Kind {
    Parallel(Parallel),
    Teams {
        num_teams: Option<Operand>,
        thread_limit: Option<Operand>,
        reductions: Vec<Reduction>,
    },
    Loop(Box<Loop>),
    Single {
        nowait: bool,
        copied: Vec<Variable>,
    },
    Masked {
        filter: Option<Operand>,
    },
    Critical {
        name: String,
    },
    Ordered {
        is_simd: bool,
    },
    Barrier,
    Flush,
    Cancel,
    CancellationPoint,
    Task(Task),
    Taskloop(Box<Taskloop>),
    Taskgroup {
        reductions: Vec<Reduction>,
    },
    Taskwait {
        dependences: Dependences,
        nowait: bool,
    },
    Taskyield,
    Atomic(Atomic),
    Device(Box<Device>),
    /// The items of a mapper, in a function that takes the list and the map type.
    Mapper {
        list: Operand,
        map_type: Operand,
        variables: Vec<Mapped>,
    },
}

pub struct Parallel {
    pub condition: Option<Operand>,
    pub num_threads: Option<Operand>,
    pub proc_bind: Option<ProcBind>,
    pub is_cancellable: bool,
    pub reductions: Vec<Reduction>,
}

#[derive(Default)]
pub struct Nest {
    /// The first index, the last, and the step.
    pub bounds: Vec<[Operand; 3]>,
    pub indices: Vec<Parameter>,
}

pub struct Loop {
    pub nest: Nest,
    pub division: Division,
    pub schedule: Option<(Schedule, Option<Operand>)>,
    pub is_monotonic: Option<bool>,
    pub dist_schedule: Option<Option<Operand>>,
    /// `simdlen` and `safelen`, if iterations may run in vector lanes.
    pub simd: Option<[u32; 2]>,
    pub nowait: bool,
    pub is_ordered: bool,
    pub is_cancellable: bool,
    pub is_sections: bool,
    pub is_combined_with_parallel: bool,
    pub is_combined_with_teams: bool,
    pub reduces_within_teams: bool,
    pub reductions: Vec<Reduction>,
}

pub type Dependences = Vec<(Dependence, Operand)>;

#[derive(Default)]
pub struct Task {
    pub condition: Option<Operand>,
    pub is_final: Option<Operand>,
    pub priority: Option<Operand>,
    pub event: Option<Operand>,
    pub dependences: Dependences,
    /// Those that are made when the task is.
    pub copies: Vec<Variable>,
    pub in_reductions: Vec<Variable>,
    pub reductions: Vec<Reduction>,
}

pub struct Taskloop {
    pub task: Task,
    pub nest: Nest,
    pub grainsize: Option<Operand>,
    pub is_strict: bool,
    pub num_tasks: Option<Operand>,
    pub nogroup: bool,
}

pub struct Variable {
    pub name: String,
    pub address: Alias,
    /// With a `count`, that of one element.
    pub ty: TypeOperand,
    pub count: Option<Operand>,
    /// `void (ptr to, ptr from)`, unless copying the bytes will do.
    pub copy: Option<String>,
    /// `void (ptr)`
    pub destroy: Option<String>,
}

pub struct Reduction {
    pub variable: Variable,
    pub operator: Operator,
}

pub enum Operator {
    BuiltIn(ferry_builder::Operator<'static, 'static>),
    /// `void (ptr copy, ptr original)` and `void (ptr into, ptr from)`
    Custom {
        initialize: String,
        combine: String,
        reads_original: bool,
    },
}

/// `old` and `new` are variables of the thread's own.
pub struct Atomic {
    pub shared: Operand,
    pub old: Operand,
    pub new: Operand,
    pub order: MemoryOrder,
    pub access: Access,
}

pub enum Access {
    /// Sets `old`.
    Read,
    /// Stores `new`.
    Write,
    /// Sets `old`.
    Apply(AtomicOperator, Operand),
    /// The body computes `new` from `old`.
    Update,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeviceDirective {
    Target,
    Data,
    Enter,
    Exit,
    Update,
}

pub struct Device {
    pub directive: DeviceDirective,
    pub condition: Option<Operand>,
    pub device: Option<Operand>,
    pub is_reverse: bool,
    pub num_teams: Option<Operand>,
    pub thread_limit: Option<Operand>,
    pub nowait: bool,
    pub dependences: Dependences,
    pub variables: Vec<Mapped>,
}

/// A variable in the clauses of a device construct.
pub struct Mapped {
    pub name: String,
    pub address: Operand,
    /// False for an optional argument that is absent.
    pub is_present: Option<Operand>,
    pub passing: Passing,
    /// The address under which the body knows it.
    pub parameter: Option<Parameter>,
    pub items: Vec<Item>,
}

/// How a body gets at a variable.
pub enum Passing {
    /// By the device's address of it.
    Address,
    /// It has a copy of the value.
    Value(TypeOperand),
    /// It has a `c_ptr` that holds the device's address.
    DevicePointer,
    /// It has a descriptor of the device's array.
    Descriptor(Descriptor),
}

/// A descriptor starts with the address and the length of an element. So does the pair that stands
/// for a character argument.
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub ty: TypeOperand,
    pub rank: usize,
    /// In its first dimension.
    pub has_unit_stride: bool,
    /// Unless its size is known only at run time.
    pub element: Option<TypeOperand>,
    /// The bytes for each unit of the length.
    pub unit: u64,
    /// It is a variable of the program's, which may itself be mapped.
    pub is_attachable: bool,
}

/// Storage that a clause maps.
pub struct Item {
    pub name: String,
    pub flags: MapFlags,
    /// Of the storage, or of its descriptor. `None` is that of the whole variable.
    pub address: Option<Operand>,
    pub storage: Storage,
    /// The first dimension comes first.
    pub bounds: Vec<Bounds>,
    /// `void (ptr list, ptr element, i32 map_type)`
    pub mapper: Option<String>,
}

pub enum Storage {
    /// With bounds, the type is that of an element.
    Direct(TypeOperand),
    /// A component of a fixed size, whose elements have a mapper.
    Array {
        whole: TypeOperand,
        element: TypeOperand,
    },
    Described(Descriptor),
}

/// Positions count from 0.
pub struct Bounds {
    pub first: Operand,
    pub last: Operand,
    /// These two are of the whole dimension.
    pub lower_bound: Operand,
    pub extent: Operand,
    /// In bytes, where the extents don't tell.
    pub stride: Option<Operand>,
}
