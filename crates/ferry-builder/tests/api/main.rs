//! The public API: programs are built, compiled just in time, and run on libomp.

mod misuse;
mod programs;

use ferry_builder::{OpenMpBuilder, Options, Result, Variable};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::{Target, TargetData};
use inkwell::values::{IntValue, PointerValue};
use inkwell::{AtomicOrdering, AtomicRMWBinOp, IntPredicate, OptimizationLevel};

/// A function `i64 test()` that is being built.
struct Program<'a, 'ctx> {
    context: &'ctx Context,
    module: &'a Module<'ctx>,
    builder: &'a Builder<'ctx>,
    omp: &'a OpenMpBuilder<'a, 'ctx>,
}

/// Builds a function that returns what `build` does, and hands the lowered module to `inspect`.
fn lower<T>(
    build: impl for<'a, 'ctx> FnOnce(&Program<'a, 'ctx>) -> Result<IntValue<'ctx>>,
    inspect: impl FnOnce(&Module) -> T,
) -> Result<T> {
    let context = Context::create();
    let (module, builder) = (context.create_module("test"), context.create_builder());
    module.set_data_layout(&TargetData::create("e-m:e-i64:64-i128:128-S128").get_data_layout());
    let function = module.add_function("test", context.i64_type().fn_type(&[], false), None);
    builder.position_at_end(context.append_basic_block(function, "entry"));
    let omp = OpenMpBuilder::new(&module, &builder)?;
    let result =
        build(&Program { context: &context, module: &module, builder: &builder, omp: &omp })?;
    builder.build_return(Some(&result))?;
    let lowered = omp.finish(&Options { offload: false, ..Options::default() })?;
    Ok(inspect(&lowered))
}

fn run(build: impl for<'a, 'ctx> FnOnce(&Program<'a, 'ctx>) -> Result<IntValue<'ctx>>) -> i64 {
    static START: std::sync::Once = std::sync::Once::new();
    START.call_once(|| {
        Target::initialize_native(&Default::default()).unwrap();
        // SAFETY: the other tests wait for this before they run any code that reads the environment.
        unsafe { std::env::set_var("OMP_CANCELLATION", "true") };
        let library = std::ffi::CString::new("libomp.so.5").unwrap();
        // SAFETY: the name is a C string, and libomp may be loaded at any time.
        let failed =
            unsafe { ferry_llvm::sys::support::LLVMLoadLibraryPermanently(library.as_ptr()) };
        assert_eq!(failed, 0, "libomp is installed");
    });
    let execute = |module: &Module| {
        let engine = module.create_jit_execution_engine(OptimizationLevel::None).unwrap();
        // SAFETY: `lower` gave the function this type.
        let result =
            unsafe { engine.get_function::<unsafe extern "C" fn() -> i64>("test").unwrap().call() };
        // libomp's threads may still hold the addresses of locks and locations in the code.
        std::mem::forget(engine);
        result
    };
    lower(build, execute).unwrap()
}

impl<'ctx> Program<'_, 'ctx> {
    fn int(&self, value: i64) -> IntValue<'ctx> {
        self.context.i64_type().const_int(value as u64, true)
    }

    fn variable(&self, name: &str, value: i64) -> Result<PointerValue<'ctx>> {
        let address = self.omp.local(self.context.i64_type(), name)?;
        self.set(address, self.int(value))?;
        Ok(address)
    }

    fn listed<'v>(&self, address: PointerValue<'ctx>) -> Variable<'v, 'ctx> {
        Variable::new(address, self.context.i64_type())
    }

    fn get(&self, address: PointerValue<'ctx>) -> Result<IntValue<'ctx>> {
        Ok(self.builder.build_load(self.context.i64_type(), address, "")?.into_int_value())
    }

    fn set(&self, address: PointerValue<'ctx>, value: IntValue<'ctx>) -> Result {
        self.builder.build_store(address, value)?;
        Ok(())
    }

    fn add(&self, address: PointerValue<'ctx>, value: IntValue<'ctx>) -> Result {
        self.builder.build_atomicrmw(
            AtomicRMWBinOp::Add,
            address,
            value,
            AtomicOrdering::Monotonic,
        )?;
        Ok(())
    }

    fn query(&self, name: &str) -> Result<IntValue<'ctx>> {
        let signature = self.context.i32_type().fn_type(&[], false);
        let function = self.module.get_function(name);
        let function = function.unwrap_or_else(|| self.module.add_function(name, signature, None));
        let result =
            self.builder.build_call(function, &[], "")?.try_as_basic_value().unwrap_basic();
        Ok(self.builder.build_int_z_extend(result.into_int_value(), self.context.i64_type(), "")?)
    }

    fn block(&self, name: &str) -> BasicBlock<'ctx> {
        self.context.append_basic_block(self.module.get_function("test").unwrap(), name)
    }

    fn if_equal(&self, left: IntValue<'ctx>, right: i64, then: impl FnOnce() -> Result) -> Result {
        let (yes, after) = (self.block("yes"), self.block("after"));
        let test = self.builder.build_int_compare(IntPredicate::EQ, left, self.int(right), "")?;
        self.builder.build_conditional_branch(test, yes, after)?;
        self.builder.position_at_end(yes);
        then()?;
        self.builder.build_unconditional_branch(after)?;
        self.builder.position_at_end(after);
        Ok(())
    }
}
