//! What can go wrong in building or lowering a module.

/// A misuse of the builder, or a module that can't be lowered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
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
}
