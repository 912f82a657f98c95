//! The preprocessed text, its tokens, and the tree of constructs found in it.
//!
//! Nothing here knows what a name means. Brackets and a few keywords are enough to find the
//! statement that a directive applies to.

mod expression;
mod lexer;
mod lines;
mod source;
mod statement;
mod tree;

pub use expression::{Precedence, Split};
pub use lexer::{Token, TokenKind, omp_pragma_text};
pub use source::{Extent, Source};
pub use statement::ForStatement;
pub use tree::{Construct, Tree};
