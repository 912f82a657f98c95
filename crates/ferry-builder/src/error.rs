//! What can go wrong in building or lowering a module.

use crate::Construct;

/// The result of building a construct, and of its body.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// A misuse of the builder, or a module that can't be lowered.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The sizes of captured and private variables depend on the module's data layout.
    #[error("the module has no data layout")]
    NoDataLayout,
    /// The builder is not in a function of the module, or is after a terminator.
    #[error("the builder has no place to insert a construct")]
    NoInsertionPoint,
    /// A body left a block unfinished. Only the block where its builder ends up may be.
    #[error("block `{block}` has no terminator")]
    MissingTerminator {
        /// The block's name.
        block: String,
    },
    /// A body returns, branches out of its construct, or is branched into.
    #[error("control enters or leaves a construct at `{instruction}`")]
    JumpAcrossRegion {
        /// The instruction, as LLVM prints it.
        instruction: String,
    },
    /// A value is used outside the body that computes it. Store it in a shared variable instead.
    #[error("`{value}` is used outside its region")]
    ValueLeavesRegion {
        /// The value, as LLVM prints it.
        value: String,
    },
    /// A [`Lifecycle`](crate::Lifecycle) of a task's variable uses a value from outside.
    #[error("a task's copy or destructor can't use `{value}`")]
    LifecycleCaptures {
        /// The value, as LLVM prints it.
        value: String,
    },
    /// OpenMP doesn't allow one construct directly inside the other.
    #[error("{inner:?} can't be closely nested in {outer:?}")]
    Nesting {
        /// The construct that was asked for.
        inner: Construct,
        /// The one around it.
        outer: Construct,
    },
    /// The innermost construct is neither a task, nor a region or loop declared cancellable.
    #[error("the innermost construct can't be cancelled")]
    NotCancellable,
    /// Under [`DefaultSharing::None`](crate::DefaultSharing::None), a body uses a variable that is
    /// not listed.
    #[error("variable `{variable}` has no data-sharing attribute")]
    UnlistedVariable {
        /// The name of its `alloca`.
        variable: String,
    },
    /// A clause doesn't fit its construct or its operands.
    #[error("{0}")]
    InvalidClause(&'static str),
    /// Building an earlier construct failed, so the module is incomplete.
    #[error("an earlier construct failed")]
    Abandoned,
    /// A marker call does not have the operands that region IR prescribes.
    #[error("malformed region IR: {problem}, in `{call}`")]
    MalformedMarker {
        /// The rule that the call breaks.
        problem: String,
        /// The call, as LLVM prints it.
        call: String,
    },
    /// LLVM refused the module. The text is its own.
    #[error("invalid IR: {0}")]
    InvalidModule(String),
    /// inkwell refused an instruction of a body.
    #[error(transparent)]
    Builder(#[from] inkwell::builder::BuilderError),
    /// An error of the caller's own, passed out of a body.
    #[error(transparent)]
    Body(#[from] Box<dyn std::error::Error + Send + Sync>),
}
