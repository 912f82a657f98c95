//! Debug info in the forms that NVIDIA's tools read. `shim/gpu_debug.cpp` does the work.

use crate::Function;
use llvm_sys::prelude::LLVMValueRef;

unsafe extern "C" {
    fn FerryDescribeForGpu(function: LLVMValueRef);
}

impl Function {
    /// Gives each variable one place and an address class, since PTX has no location lists. A value
    /// gets a slot in the frame, a variable in shared memory is described as a static one, and any
    /// other that lies elsewhere becomes a reference.
    pub fn describe_for_gpu(self) {
        llvm!(FerryDescribeForGpu(self.raw()));
    }
}
