//! Generates LLVM IR, with a parallel loop for each statement.

use crate::syntax::{Expression, Statement};
use ferry_builder::inkwell::builder::Builder;
use ferry_builder::inkwell::context::Context;
use ferry_builder::inkwell::module::Module;
use ferry_builder::inkwell::values::{FloatValue, IntValue, PointerValue};
use ferry_builder::inkwell::{AddressSpace, FloatPredicate};
use ferry_builder::{
    Dimension, Error, Loop, Map, OpenMpBuilder, Operator, Options, Parallel, Result, Sharing,
    Target, Variable,
};
use std::collections::BTreeMap;

/// Adds `main` to the module, and returns the module with OpenMP lowered.
pub fn generate<'ctx>(
    context: &'ctx Context,
    module: &Module<'ctx>,
    file: &str,
    program: &[Statement],
) -> Result<Module<'ctx>> {
    let builder = context.create_builder();
    let main = module.add_function("main", context.i32_type().fn_type(&[], false), None);
    builder.position_at_end(context.append_basic_block(main, "entry"));
    let omp = OpenMpBuilder::new(module, &builder)?;
    let mut generator =
        Generator { context, module, builder: &builder, omp, arrays: BTreeMap::new() };
    for statement in program {
        generator.omp.set_location(file, "main", statement.line, 1);
        match &statement.array {
            Some(name) => generator.define(name, statement)?,
            None => generator.print_sum(statement)?,
        }
    }
    builder.build_return(Some(&context.i32_type().const_zero()))?;
    generator.omp.finish(&Options { source: file.to_owned(), ..Options::default() })
}

#[derive(Clone, Copy)]
struct Array<'ctx> {
    start: PointerValue<'ctx>,
    length: u32,
}

struct Generator<'a, 'ctx> {
    context: &'ctx Context,
    module: &'a Module<'ctx>,
    builder: &'a Builder<'ctx>,
    omp: OpenMpBuilder<'a, 'ctx>,
    arrays: BTreeMap<String, Array<'ctx>>,
}

impl<'ctx> Generator<'_, 'ctx> {
    fn define(&mut self, name: &str, statement: &Statement) -> Result {
        let length = statement.length;
        let pointer = self.context.ptr_type(AddressSpace::default());
        let signature = pointer.fn_type(&[self.context.i64_type().into()], false);
        let malloc = self.module.get_function("malloc");
        let malloc = malloc.unwrap_or_else(|| self.module.add_function("malloc", signature, None));
        let call = self.builder.build_call(malloc, &[self.bytes(length).into()], name)?;
        let start = call.try_as_basic_value().unwrap_basic().into_pointer_value();
        let nest = Loop::new(Dimension::up_to(self.integer(length))).simd();
        let result = Map::from(name, start, self.bytes(length));
        self.for_each(statement, nest, result, |index, element| {
            self.builder.build_store(self.address(start, index)?, element)?;
            Ok(())
        })?;
        self.arrays.insert(name.to_owned(), Array { start, length });
        Ok(())
    }

    fn print_sum(&self, statement: &Statement) -> Result {
        let (builder, double) = (self.builder, self.context.f64_type());
        let sum = self.omp.local(double, "sum")?;
        builder.build_store(sum, double.const_zero())?;
        let nest = Loop::new(Dimension::up_to(self.integer(statement.length)))
            .variable(Sharing::Reduction(Operator::Add), Variable::new(sum, double));
        // In the body, `sum` stands for the thread's own copy.
        self.for_each(statement, nest, Map::tofrom("sum", sum, self.bytes(1)), |_, element| {
            let so_far = builder.build_load(double, sum, "")?.into_float_value();
            builder.build_store(sum, builder.build_float_add(so_far, element, "")?)?;
            Ok(())
        })?;
        let format = builder.build_global_string_ptr("%.17g\n", "format")?.as_pointer_value();
        let signature = self.context.i32_type().fn_type(&[format.get_type().into()], true);
        let printf = self.module.get_function("printf");
        let printf = printf.unwrap_or_else(|| self.module.add_function("printf", signature, None));
        builder.build_call(
            printf,
            &[format.into(), builder.build_load(double, sum, "")?.into()],
            "",
        )?;
        Ok(())
    }

    /// Evaluates the statement's expression for every index, in parallel.
    fn for_each(
        &self,
        statement: &Statement,
        nest: Loop<'_, 'ctx>,
        result: Map<'ctx>,
        consume: impl FnOnce(IntValue<'ctx>, FloatValue<'ctx>) -> Result,
    ) -> Result {
        let body = |indices: &[IntValue<'ctx>]| {
            consume(indices[0], self.evaluate(&statement.element, indices[0])?)
        };
        if !statement.on_device {
            return self.omp.parallel(Parallel::new(), || self.omp.for_loop(nest.nowait(), body));
        }
        let inputs = self.arrays.iter().filter(|(name, _)| reads(&statement.element, name));
        let maps = inputs.map(|(name, array)| Map::to(name, array.start, self.bytes(array.length)));
        self.omp.target_loop(maps.fold(Target::new().map(result), Target::map), nest, body)
    }

    fn evaluate(&self, expression: &Expression, index: IntValue<'ctx>) -> Result<FloatValue<'ctx>> {
        let (builder, double) = (self.builder, self.context.f64_type());
        Ok(match expression {
            Expression::Number(number) => double.const_float(*number),
            Expression::Index => builder.build_signed_int_to_float(index, double, "")?,
            Expression::Element(name, position) => {
                let unknown = || Error::Body(format!("no array is named `{name}`").into());
                let array = self.arrays.get(name).ok_or_else(unknown)?;
                let position = self.clamp(self.evaluate(position, index)?, array.length - 1)?;
                let address = self.address(array.start, position)?;
                builder.build_load(double, address, "")?.into_float_value()
            }
            Expression::Binary(operator, left, right) => {
                let (left, right) = (self.evaluate(left, index)?, self.evaluate(right, index)?);
                match operator {
                    '+' => builder.build_float_add(left, right, "")?,
                    '-' => builder.build_float_sub(left, right, "")?,
                    '*' => builder.build_float_mul(left, right, "")?,
                    _ => builder.build_float_div(left, right, "")?,
                }
            }
        })
    }

    fn clamp(&self, mut position: FloatValue<'ctx>, last: u32) -> Result<IntValue<'ctx>> {
        for (keep, bound) in [(FloatPredicate::OGE, 0), (FloatPredicate::OLE, last)] {
            let bound = self.context.f64_type().const_float(bound.into());
            let is_inside = self.builder.build_float_compare(keep, position, bound, "")?;
            position =
                self.builder.build_select(is_inside, position, bound, "")?.into_float_value();
        }
        Ok(self.builder.build_float_to_signed_int(position, self.context.i64_type(), "")?)
    }

    fn address(
        &self,
        start: PointerValue<'ctx>,
        index: IntValue<'ctx>,
    ) -> Result<PointerValue<'ctx>> {
        // SAFETY: one index into an array of doubles is a well-formed `getelementptr`.
        Ok(unsafe {
            self.builder.build_in_bounds_gep(self.context.f64_type(), start, &[index], "")
        }?)
    }

    fn integer(&self, value: u32) -> IntValue<'ctx> {
        self.context.i64_type().const_int(value.into(), false)
    }

    fn bytes(&self, length: u32) -> IntValue<'ctx> {
        self.context.i64_type().const_int(8 * u64::from(length), false)
    }
}

fn reads(expression: &Expression, array: &str) -> bool {
    match expression {
        Expression::Number(_) | Expression::Index => false,
        Expression::Element(name, index) => name == array || reads(index, array),
        Expression::Binary(_, left, right) => reads(left, array) || reads(right, array),
    }
}
