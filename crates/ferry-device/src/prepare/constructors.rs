//! The kernels that construct and destroy `declare target` variables.

use crate::KernelSource;
use ferry_abi::side_table::Role;
use ferry_llvm::{Builder, Function, Module, Value};

const AT_EXIT: &str = "__cxa_atexit";

pub struct StartUp<'m> {
    module: &'m Module,
    constructor: Function,
    destructor: Function,
}

impl<'m> StartUp<'m> {
    pub fn new(module: &'m Module, initializers: &[String]) -> Self {
        let [constructor, destructor] = ["__ferry_construct", "__ferry_destroy"].map(|name| {
            let kernel = module.add_function(name, module.void().function(&[]));
            kernel.add_flag("nounwind");
            Builder::at_end(kernel.add_block("entry")).ret(None);
            kernel
        });
        let builder = constructor.entry().builder_at_start();
        for initializer in initializers.iter().filter_map(|name| module.function(name)) {
            initializer.set_section("");
            builder.call(initializer, &[]);
            for call in initializer.calls().into_iter().filter(|&call| registers_destructor(call)) {
                let ty = module.void().function(&[module.ptr()]);
                let first = destructor.entry().builder_at_start();
                first.call_pointer(ty, call.operand(0), &[call.operand(1)]);
            }
        }
        // The rest belong to static locals, which a device never destroys.
        for call in module.function(AT_EXIT).map(Function::call_sites).unwrap_or_default() {
            call.replace(module.const_i32(0));
        }
        Self { module, constructor, destructor }
    }

    /// Has a variable get its first value by a store, before any initialiser runs.
    pub fn initialize_late(&mut self, variable: Value) {
        let Some(value) = variable.initializer() else { return };
        self.constructor.entry().builder_at_start().store(value, variable);
        variable.set_initializer(Some(value.ty().zero()));
        variable.set_constant_variable(false);
        variable.set_alignment(variable.alignment().max(self.module.align_of(value.ty())));
    }

    /// Those of the two kernels that have anything to do.
    pub fn finish(self) -> Vec<KernelSource> {
        let mut kernels = Vec::new();
        for (kernel, role) in
            [(self.constructor, Role::Constructor), (self.destructor, Role::Destructor)]
        {
            if kernel.instructions().len() == 1 {
                kernel.erase();
            } else {
                kernels.push(KernelSource {
                    special: <_>::default(),
                    name: kernel.name(),
                    location: Default::default(),
                    lambda: None,
                    role,
                });
            }
        }
        kernels
    }
}

fn registers_destructor(call: Value) -> bool {
    call.callee().is_some_and(|callee| callee.name() == AT_EXIT)
        && call.operand(0).is_constant()
        && call.operand(1).is_constant()
}
