//! Generated programs, as trees. All arithmetic is on 32-bit unsigned numbers.
//!
//! Whatever one statement needs of another is in an ancestor, so a program is still valid and free
//! of races after any of its statements is deleted.

/// An array, or with a length of 1 a scalar.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variable {
    pub id: u32,
    pub length: u32,
}

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    /// Element `i` of each starts as its id plus `i`.
    pub mapped: Vec<Variable>,
    /// Whether `target` is combined with the only statement of the body.
    pub is_combined: bool,
    pub body: Vec<Statement>,
}

#[derive(Clone)]
pub struct Statement {
    pub kind: Kind,
    pub body: Vec<Statement>,
}

#[derive(Clone)]
pub enum Kind {
    /// `to[index] = to[index] * 33 + value`, which shows the order of updates.
    Mix {
        to: Variable,
        index: Expression,
        value: Expression,
    },
    Accumulate {
        to: Variable,
        index: Expression,
        value: Expression,
        operator: Operator,
        guard: Guard,
    },
    /// A new variable, whose element `i` is `value + i`.
    Let {
        variable: Variable,
        value: Expression,
        storage: Storage,
    },
    /// A `Let` of a scalar, and then a barrier, so that the value may come from any shared variable.
    Snapshot {
        variable: Variable,
        value: Expression,
    },
    /// Names the `index`th part of an array.
    Slice {
        part: Variable,
        whole: Variable,
        index: Expression,
    },
    /// The body reaches the variable through a pointer.
    Alias(Variable, Route),
    /// The body is a function, which takes the addresses of the variables that it uses.
    Call(Callee),
    /// A function that sets `inner` from `outer`, runs the body, calls itself with `inner` for
    /// `outer`, and mixes `inner` into `outer`.
    Recurse {
        outer: Variable,
        inner: Variable,
        depth: u32,
    },
    If(Expression),
    Repeat {
        counter: Variable,
        count: Expression,
    },
    /// The body, and then a barrier.
    Phase,
    /// Each thread shows `own` in a table, and the body uses the next thread's as `other`.
    Exchange {
        table: Variable,
        own: Variable,
        other: Variable,
    },
    Construct(Box<Construct>),
    Single {
        nowait: bool,
    },
    Masked(u32),
    /// Each statement of the body is a section.
    Sections {
        nowait: bool,
    },
    Ordered,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Fixed,
    Aligned(u32),
    VariableLength,
}

#[derive(Clone, Copy)]
pub enum Route {
    Pointer,
    PointerChain,
    StructField,
    CopiedStruct,
    Integer,
    Returned,
    Stored,
    Selected,
    /// Two pointers, which take turns.
    Twice,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    Static,
    NotInlined,
    OtherFile,
    ThroughPointer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guard {
    /// The variable is a reduction's private copy.
    None,
    Atomic,
    Critical,
    NamedCritical,
    Lock(Variable),
}

/// `teams`, `distribute`, `parallel`, `for` and `simd`, in any combination.
#[derive(Clone, Default)]
pub struct Construct {
    pub teams: Option<Teams>,
    pub parallel: Option<Parallel>,
    pub nest: Option<Nest>,
    pub firstprivate: Vec<Variable>,
    pub reductions: Vec<(Variable, Operator)>,
}

#[derive(Clone)]
pub struct Teams {
    pub count: Option<Count>,
    pub thread_limit: Option<Count>,
}

#[derive(Clone)]
pub struct Parallel {
    pub num_threads: Option<Count>,
    pub condition: Option<Count>,
    /// How many threads it must get, if that is promised.
    pub size: Option<u32>,
    pub lock: Variable,
    pub table: Variable,
}

#[derive(Clone)]
pub struct Nest {
    pub is_distribute: bool,
    pub is_for: bool,
    pub is_simd: bool,
    pub dimensions: Vec<Dimension>,
    /// The number of the iteration in the whole nest.
    pub counter: Variable,
    pub schedules: Vec<&'static str>,
    pub is_ordered: bool,
    pub nowait: bool,
    /// Each iteration starts by filling it, as a `Let` would.
    pub lastprivate: Option<(Variable, Expression)>,
}

#[derive(Clone, Copy)]
pub struct Dimension {
    pub index_type: &'static str,
    pub start: i32,
    pub step: i32,
    pub count: Count,
}

#[derive(Clone, Copy)]
pub struct Count {
    pub value: u32,
    /// Whether the compiler is kept from knowing it.
    pub is_opaque: bool,
}

#[derive(Clone)]
pub enum Expression {
    Number(Count),
    /// The index wraps around.
    Element(Variable, Box<Expression>),
    /// All its elements, mixed.
    Digest(Variable),
    Query(Query),
    Binary(Operator, Box<[Expression; 2]>),
    Remainder(Box<Expression>, u32),
    /// Of the value less 20, as a signed number.
    Quotient(Box<Expression>, Count),
    Below(Box<Expression>, Count),
}

#[derive(Clone, Copy)]
pub enum Query {
    ThreadNumber,
    Threads,
    TeamNumber,
    Teams,
    Level,
}

/// Each is associative and commutative.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Multiply,
    Xor,
    Max,
}

impl Expression {
    pub fn number(value: u32) -> Self {
        Self::Number(Count { value, is_opaque: false })
    }

    pub fn scalar(variable: Variable) -> Self {
        Self::Element(variable, Box::new(Self::number(0)))
    }
}

impl Kind {
    pub fn around(self, body: Vec<Statement>) -> Statement {
        Statement { kind: self, body }
    }
}

impl Nest {
    pub fn iterations(&self) -> u32 {
        self.dimensions.iter().map(|dimension| dimension.count.value).product()
    }
}
