//! Tells the vectoriser which loops have independent iterations.
//!
//! OpenMP promises that of iterations with private variables of their own. Here all iterations of
//! a loop use one copy, so the promise is taken back from each access that may be to a private
//! variable that is still in memory.

use super::pointers::{Access, access, addresses, objects};
use ferry_llvm::{Function, Metadata, Module, Opcode, Value};

const ACCESS_GROUP: &str = "llvm.access.group";
const SHARED: &str = "ferry.shared";

pub struct Independence {
    group: Metadata,
}

impl Independence {
    pub fn new(module: &Module) -> Self {
        Self { group: module.metadata_distinct() }
    }

    /// Inlining passes the mark on to the accesses of the callee.
    pub fn mark_iteration(&self, call: Value) {
        call.set_metadata(ACCESS_GROUP, Some(self.group));
    }

    pub fn mark_loop(&self, backward_branch: Value) {
        let module = backward_branch.function().module();
        let accesses = module
            .metadata_node(&[module.metadata_string("llvm.loop.parallel_accesses"), self.group]);
        backward_branch.set_metadata("llvm.loop", Some(module.metadata_identity(&[accesses])));
    }

    /// Says that no iteration of a marked loop relies on having a local variable to itself.
    pub fn mark_shared(variable: Value) {
        variable.set_metadata(SHARED, Some(variable.function().module().metadata_node(&[])));
    }

    /// Call this after inlining, and before the vectoriser.
    pub fn exempt_private_variables(function: Function) {
        let is_private =
            |value: Value| value.is(Opcode::LLVMAlloca) && value.metadata(SHARED).is_none();
        let instructions = function.instructions();
        let escapes = instructions.iter().any(|&i| is_private(i) && access(i) == Access::Escape);
        for marked in instructions.into_iter().filter(|i| i.metadata(ACCESS_GROUP).is_some()) {
            if escapes || addresses(marked).into_iter().flat_map(objects).any(is_private) {
                marked.set_metadata(ACCESS_GROUP, None);
            }
        }
    }
}
