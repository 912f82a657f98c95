//! What an image's PTX can't say: how to launch each kernel, and the source behind its variables
//! and barriers.

use crate::formula::Formula;
use crate::tune::Scalar;
use ferry_diagnostic::Location;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Every table of version 1 is also one of version 2.
pub const VERSION: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SideTable {
    pub version: u32,
    /// In the order of the `cpu` image's kernels.
    pub kernels: Vec<Kernel>,
    /// In the order of the `cpu` image's variables.
    pub globals: Vec<Global>,
    /// The source's name for the PTX symbol of each other variable that kernels may write.
    pub statics: BTreeMap<String, String>,
    /// The entry name for each row of the device array [`ADDRESS_TABLE`].
    pub addresses: Vec<String>,
    /// Indexed by the annotations in the PTX.
    pub variables: Vec<Variable>,
    /// Indexed by the annotations in the PTX.
    pub barriers: Vec<Barrier>,
    /// The clauses of the program's `requires` directives.
    pub requires: Vec<String>,
    /// A kernel has a region that runs on the host.
    pub offloads_in_reverse: bool,
    /// The runtime learns of all by which the program orders host threads that offload.
    pub shows_host_order: bool,
    pub places: Places,
}

/// The source functions that the PTX's accesses and calls are in, with those that were inlined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places {
    /// Of files and functions.
    pub names: Vec<String>,
    pub frames: Vec<Frame>,
    /// An innermost frame, and the column that stands for it in the PTX. On its line that is unique.
    pub columns: Vec<(u32, u32)>,
}

/// A file, a line, a column, a function, and the frame that it is inlined into.
pub type Frame = (u32, u32, u32, u32, Option<u32>);

/// A device array of one 64-bit word for each of [`SideTable::addresses`], which the runtime sets
/// to the entry's host address when it loads the image. Indirect calls translate through it.
pub const ADDRESS_TABLE: &str = "__ferry_host_addresses";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Kernel {
    /// The name of its offload entry.
    pub name: String,
    /// The name of its PTX entry.
    pub symbol: String,
    /// A faster entry, with the same parameters.
    pub disjoint: Option<Disjoint>,
    /// Indices of the kernels that take its place in a launch that meets their `condition`. The first wins.
    pub variants: Vec<u32>,
    /// For such a variant: the kernel's name. It has no offload entry of its own.
    pub general: Option<String>,
    /// For such a variant: nonzero for the arguments that it is right for.
    pub condition: Option<Formula>,
    /// For such a variant: it is wrong for a launch that may have only one team.
    pub needs_teams: bool,
    /// For such a variant: arguments whose storage must overlap that of no other argument in either list.
    pub needs_apart: (Vec<u32>, Vec<u32>),
    /// The arguments for whose values a variant might be faster.
    pub scalars: Vec<Scalar>,
    /// How it runs a team that its entry has too many registers for.
    pub large_teams: LargeTeams,
    pub location: Location,
    pub role: Role,
    pub mode: Mode,
    /// What kept it from each cheaper mode.
    pub mode_reasons: Vec<Remark>,
    /// Each form other than the plain one that applies to it, and whether that was proved legal.
    pub plan: Vec<Decision>,
    pub grid: Grid,
    /// Present if the launch's threads stand for the members of one construct. Unless its team size
    /// is fixed, the limit on those members then bounds all threads together.
    pub spread: Option<Spread>,
    /// For a grid that covers a loop: the limits under which each iteration needs a launch of its own.
    pub serial: Option<Serial>,
    /// It ends whatever other kernels and the host do meanwhile.
    pub never_waits: bool,
    /// Whether it may get fewer teams than `num_teams` asks for.
    pub accepts_fewer_teams: bool,
    /// The most threads that its `parallel` regions ask for.
    pub threads: Threads,
    /// For a grid that covers a loop: the size of a block that `ferry tune` found best.
    pub tuned_threads: Option<u32>,
    /// For a grid that covers a loop: memory is also accessed along y, so warps should be 8 by 4.
    pub is_transposed: bool,
    /// What the user calls each argument, where that is known.
    pub argument_names: Vec<String>,
    /// Where the lambda is written that the kernel runs. A library's directive serves many.
    pub lambda: Option<Location>,
    /// For a grid that covers a loop: how [`Threads::Fixed`] is divided among the axes, unless all is along x.
    pub block: Option<[u32; 3]>,
    /// The PTX entry's parameters, in order.
    pub parameters: Vec<Parameter>,
    /// The values of [`Parameter::Computed`].
    pub computed: Vec<Formula>,
    /// For the arguments that it loads pointers through, where all of its accesses are known.
    pub footprints: Vec<Footprint>,
    /// Bytes of [`Parameter::ReductionScratch`] for each team.
    pub reduction_bytes: u64,
    /// Bytes of its static team record.
    pub record_bytes: u64,
    /// Whether it allocates on the data-sharing stack.
    pub uses_sharing_stack: bool,
    /// The bytes that each thread is known to need there. Threads get at least half of it.
    pub shown_bytes: u64,
    /// Whether its call stack has no bound that `ptxas` can compute.
    pub recursive: bool,
    /// If so, the parts of that stack whose sizes are known at launch.
    pub stack_bytes: Vec<Formula>,
    /// The sizes of the arrays of variable length that a thread keeps on the data-sharing stack if
    /// they have over [`MOST_STACK_BYTES`].
    pub spilled_bytes: Vec<Formula>,
    pub shared_bytes: u64,
    /// The shared memory that a launch adds to that.
    pub dynamic_shared_bytes: Option<Formula>,
    /// Indices into [`SideTable::variables`] of those that left the stack.
    pub globalized: Vec<u32>,
    /// The scalars that it gets by value and sets in vain: each one's name, and a write to it.
    pub lost_results: Vec<Remark>,
    /// A `critical` construct or lock that its teams may share.
    pub lock_in_teams: Option<Location>,
    /// Barriers in its code.
    pub barrier_count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// That of the construct.
    pub location: Location,
    /// In words that follow "may".
    pub form: String,
    pub refusal: Option<Remark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spread {
    /// Each thread is a team without a `parallel` region.
    Teams,
    /// The threads of all teams are those of one `parallel` region.
    Threads,
}

/// The limits under which a program may rely on a shared loop running in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Serial {
    OneTeam,
    OneThread,
    OneTeamOfOneThread,
}

impl Serial {
    pub fn needs_one_team(self) -> bool {
        self != Self::OneThread
    }

    pub fn needs_one_thread(self) -> bool {
        self != Self::OneTeam
    }
}

/// A GPU reserves a kernel's stack for every thread that it can hold, so a larger variable leaves it.
pub const MOST_STACK_BYTES: u64 = 16 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LargeTeams {
    /// The whole module must be compiled again, under a cap on registers.
    #[default]
    Recompile,
    /// No launch insists on more threads than the entry can run.
    Never,
    /// This copy of the entry is compiled for the largest team.
    Entry(String),
}

/// The bytes that a kernel may access through an argument.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub argument: u32,
    /// Each has an offset from the argument, and a length.
    pub parts: Vec<(Formula, u64)>,
}

/// An entry that serves when the storage behind each `written` argument overlaps that of no other
/// argument in either list, and each `aligned` argument is a multiple of [`WIDEST_ACCESS`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Disjoint {
    pub symbol: String,
    pub written: Vec<u32>,
    pub read: Vec<u32>,
    pub aligned: Vec<u32>,
    /// It also takes [`Parameter::First`] to be 0 along this many axes.
    pub whole_axes: u8,
    /// And this to be nonzero.
    pub condition: Option<Formula>,
    /// And each team to have this many threads, which no limit may be below.
    pub threads: Option<u32>,
}

/// The most bytes that one instruction of a GPU's thread loads or stores.
pub const WIDEST_ACCESS: u64 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Region,
    /// Run once on each device, without arguments, when the image is loaded there.
    Constructor,
    /// Run once on each device that loaded the image, when it is unregistered.
    Destructor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Flat,
    Spmd,
    Generic,
}

/// How a GPU launch is shaped. Unless it covers a loop, its grid and block are one-dimensional, and the
/// kernel is right for any numbers of teams and threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grid {
    /// No `teams` construct: one team.
    #[default]
    OneTeam,
    /// One thread for each iteration, and no loop. `trips` has one to three entries, for x, y and z.
    /// The kernel can't observe the grid, so any block shape serves, and a space that is too large
    /// for one grid takes several launches, told apart by [`Parameter::First`].
    Cover { trips: Vec<Formula> },
    /// One team for each iteration, told apart likewise. A block has a row of threads for each of
    /// `teams_in_block` consecutive teams along x.
    CoverTeams { trips: Vec<Formula>, teams_in_block: u32 },
    /// Iterations are spread over all threads of all teams.
    OverThreads { trips: Option<Formula> },
    /// Iterations, if there is a `distribute` loop, are spread over teams.
    OverTeams { trips: Option<Formula> },
}

/// What sets the team size. For `Any`, `Requested` and `Unknown`, a `thread_limit` clause comes first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Threads {
    /// No `parallel` region: one thread.
    #[default]
    Serial,
    /// No `num_threads` clause. `useful` is the most that a region's loop can keep busy.
    Any { useful: Option<Formula> },
    /// The code was compiled for this size, which its clauses ask for. Nothing overrides it.
    Fixed(u32),
    /// Every region has this `num_threads`, and takes the whole team: a `thread_limit` can only lower it.
    Exactly(Formula),
    /// The largest `num_threads`.
    Requested(Formula),
    /// A `num_threads` whose value only the kernel knows: as many as the device allows.
    Unknown,
}

/// Every parameter is passed from a 64-bit word, of which the entry may declare only the low bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Parameter {
    /// That argument of the launch, after mapping.
    Argument(u32),
    /// The value of that formula of [`Kernel::computed`].
    Computed(u32),
    /// In a grid that covers a loop, this launch's first iteration along an axis.
    First(u8),
    /// In a grid that covers a loop, this launch's iterations along an axis. Up to 2^31 along x
    /// and 65,535 along the others take one launch.
    Count(u8),
    /// The value of `omp_get_thread_limit`.
    ThreadLimit,
    DeviceNumber,
    DeviceCount,
    /// Device memory of [`Kernel::reduction_bytes`] for each team, aligned to 256.
    ReductionScratch,
    /// The address of [`REDUCTION_COUNTERS`] 32-bit words that are zero at launch and left zero.
    ReductionCounter,
    /// The address of `SlotCount` 32-bit words that are zero at launch and left zero. A team claims
    /// a slot by setting one.
    SlotFlags,
    /// At least the number of teams of this launch that can be resident at once.
    SlotCount,
    /// The address of the slots, aligned to 256. Each holds a team's record (rounded up to 256
    /// bytes) and then, if the kernel uses one, its data-sharing stack.
    Slots,
    /// The bytes from one slot to the next, a multiple of 256.
    SlotBytes,
}

pub const REDUCTION_COUNTERS: u32 = 32;

/// A `declare target` variable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Global {
    /// The name of its offload entry.
    pub name: String,
    /// The name of its PTX variable.
    pub symbol: String,
    pub source_name: String,
    pub size: u64,
    /// The device variable is only a pointer, which the runtime keeps at the device address of the
    /// entry's host address: for `link` variables, and those that another image defines.
    pub indirect: bool,
}

/// A local variable of device code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub location: Location,
    /// `None` where it is known only at run time.
    pub size: Option<u64>,
    /// It is one number or pointer, and so has no padding.
    pub is_scalar: bool,
    pub home: Home,
    /// The steps by which another thread comes to reach it.
    pub escape: Vec<Remark>,
    /// Why it has no cheaper home.
    pub reason: String,
    /// The change that would avoid the cost.
    pub advice: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Home {
    #[default]
    Stack,
    SharedMemory,
    TeamRecord,
    SharingStack,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub location: Location,
    pub text: String,
}

/// The construct behind the barrier instructions annotated `// ferry.barrier INDEX`. Threads that
/// meet at barriers of different indices have diverged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    pub location: Location,
    /// In words, such as "the end of a `parallel` region".
    pub construct: String,
}

#[derive(Debug, thiserror::Error)]
pub enum SideTableError {
    #[error("its side table is corrupt: {0}")]
    Corrupt(#[from] serde_json::Error),
    #[error("its side table has format version {0}, but this Ferry reads versions up to {VERSION}")]
    UnknownVersion(u32),
}

impl Kernel {
    pub fn has_entry(&self, symbol: &str) -> bool {
        self.entry(false) == symbol || self.entry(true) == symbol
    }

    /// The PTX entry to launch.
    pub fn entry(&self, is_usual: bool) -> &str {
        let usual = self.disjoint.as_ref().filter(|_| is_usual);
        usual.map_or(&self.symbol, |usual| &usual.symbol)
    }
}

impl SideTable {
    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a side table is plain data")
    }

    pub fn from_json(json: &[u8]) -> Result<Self, SideTableError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_slice::<Versioned>(json)?.version {
            1..=VERSION => Ok(serde_json::from_slice(json)?),
            other => Err(SideTableError::UnknownVersion(other)),
        }
    }
}
