//! Emits each instruction for all lanes.
//!
//! Values go through slots, since the blocks that define them may be skipped. One with a stride is
//! kept as its first lane.

use super::super::independence::ACCESS_GROUP;
use super::super::math;
use super::super::pointers::accessed;
use super::cost::{Form, elementwise_name, form, is_immediate};
use super::shapes::{Shapes, is_division};
use ferry_llvm::{Builder, Opcode, Position, Type, Value};
use std::collections::HashMap;

pub struct Operations<'a> {
    pub builder: &'a Builder,
    pub shapes: &'a Shapes,
    /// The first lane of each early value.
    pub early: HashMap<Value, Value>,
    pub slots: HashMap<Value, Value>,
}

impl Operations<'_> {
    pub fn vector_type(&self, ty: Type) -> Type {
        ty.vector(self.shapes.width)
    }

    /// The type that a value is kept as.
    pub fn kept_type(&self, value: Value) -> Type {
        if self.shapes.stride(value).is_some() { value.ty() } else { self.vector_type(value.ty()) }
    }

    pub fn kept(&self, value: Value) -> Value {
        match self.slots.get(&value) {
            Some(&slot) => self.builder.load(self.kept_type(value), slot),
            None => self.early.get(&value).copied().unwrap_or(value),
        }
    }

    pub fn splat(&self, scalar: Value) -> Value {
        let nothing = self.vector_type(scalar.ty()).poison();
        let first =
            self.builder.insert_element(nothing, scalar, self.builder.module().const_i32(0));
        self.builder.shuffle(first, nothing, &vec![0; self.shapes.width as usize])
    }

    pub fn vector(&self, value: Value) -> Value {
        match self.shapes.stride(value) {
            None => self.kept(value),
            Some(0) => self.splat(self.kept(value)),
            Some(stride) => {
                let offsets: Vec<Value> =
                    (0..self.shapes.width).map(|lane| self.offset(value, stride, lane)).collect();
                self.advance(
                    self.splat(self.kept(value)),
                    self.builder.module().const_vector(&offsets),
                    value,
                )
            }
        }
    }

    pub fn lane(&self, value: Value, lane: u32) -> Value {
        match self.shapes.stride(value) {
            None => self
                .builder
                .extract_element(self.kept(value), self.builder.module().const_i32(lane as i32)),
            Some(0) => self.kept(value),
            Some(stride) => self.advance(self.kept(value), self.offset(value, stride, lane), value),
        }
    }

    fn offset(&self, value: Value, stride: i64, lane: u32) -> Value {
        let ty = if value.ty().is_pointer() { self.builder.module().int(64) } else { value.ty() };
        ty.const_int(stride * i64::from(lane))
    }

    fn advance(&self, from: Value, offset: Value, like: Value) -> Value {
        if !like.ty().is_pointer() {
            return self.builder.add(from, offset);
        }
        let address = self.builder.gep(self.builder.module().int(8), from, &[offset]);
        if address.is_instruction() {
            address.drop_poison_flags();
        }
        address
    }

    /// `mask` has the lanes that run it, unless all do. There is at least one.
    pub fn emit(&self, instruction: Value, mask: Option<Value>) {
        self.builder.set_location(instruction.debug_location().or(self.builder.location()));
        let result = match form(instruction, self.shapes).expect("the estimate has seen it") {
            Form::Dropped | Form::Control => return,
            Form::Once if self.early.contains_key(&instruction) => return,
            Form::Once => self.first_lane(instruction),
            Form::Widened => self.widen(instruction),
            Form::Intrinsic => self.call_intrinsic(instruction),
            Form::Library => self.call_library(instruction),
            form @ (Form::Contiguous | Form::Scattered) => self.access(instruction, form, mask),
            Form::Repeated => return self.repeat(instruction, mask),
        };
        self.slots.get(&instruction).inspect(|&&slot| _ = self.builder.store(result, slot));
    }

    fn copy_with(&self, instruction: Value, operand: impl Fn(Value) -> Value) -> Value {
        let operands: Vec<Value> = instruction.operands().into_iter().map(operand).collect();
        let copy = self.builder.copy(instruction);
        operands
            .into_iter()
            .enumerate()
            .for_each(|(index, operand)| copy.set_operand(index, operand));
        copy
    }

    /// What the first lane would hold, even where that lane doesn't run the instruction.
    pub fn first_lane(&self, instruction: Value) -> Value {
        let builder = self.builder;
        let is_early = self.shapes.early.contains(&instruction);
        if !is_early && instruction.operands().into_iter().all(|it| self.shapes.is_uniform(it)) {
            return self.copy_with(instruction, |operand| self.kept(operand));
        }
        let first = || self.kept(instruction.operand(0));
        match instruction.opcode() {
            Some(Opcode::LLVMSExt | Opcode::LLVMZExt) => {
                self.extend(instruction.operand(0), instruction.ty(), instruction.extends_sign())
            }
            _ if instruction.is_disjoint_or() => {
                builder.add(first(), self.kept(instruction.operand(1)))
            }
            // The assumptions hold only if neither operand is negative.
            Some(Opcode::LLVMUDiv | Opcode::LLVMSDiv) => {
                builder.udiv(first(), self.safe_divisor(instruction.operand(1)))
            }
            _ if is_division(instruction) => {
                builder.urem(first(), self.safe_divisor(instruction.operand(1)))
            }
            _ => {
                let copy = self.copy_with(instruction, |operand| self.kept(operand));
                copy.drop_poison_flags();
                copy
            }
        }
    }

    pub fn safe_divisor(&self, divisor: Value) -> Value {
        let divisor = self.builder.freeze(self.kept(divisor));
        self.builder.select(self.builder.is_nonzero(divisor), divisor, divisor.ty().const_int(1))
    }

    fn extend(&self, value: Value, ty: Type, signed: bool) -> Value {
        match self.shapes.terms(value, signed) {
            Some([left, right]) => {
                let opcode = value
                    .opcode()
                    .filter(|&opcode| opcode != Opcode::LLVMOr)
                    .unwrap_or(Opcode::LLVMAdd);
                self.builder.binary(
                    opcode,
                    self.extend(left, ty, signed),
                    self.extend(right, ty, signed),
                )
            }
            None => self.builder.cast(
                if signed { Opcode::LLVMSExt } else { Opcode::LLVMZExt },
                self.kept(value),
                ty,
            ),
        }
    }

    /// The flags go, since a sum's lanes hold other numbers than its iterations did.
    fn widen(&self, instruction: Value) -> Value {
        let stays_scalar =
            |operand| instruction.is(Opcode::LLVMGetElementPtr) && self.shapes.is_uniform(operand);
        let copy = self.copy_with(instruction, |operand| {
            if stays_scalar(operand) { self.kept(operand) } else { self.vector(operand) }
        });
        copy.change_type(self.vector_type(instruction.ty()));
        if instruction.is(Opcode::LLVMAdd) || instruction.is(Opcode::LLVMSub) {
            copy.drop_poison_flags();
        }
        copy
    }

    fn call_intrinsic(&self, call: Value) -> Value {
        let name = elementwise_name(call).expect("its form says so");
        let argument = |(index, argument)| {
            if is_immediate(call, index) { argument } else { self.vector(argument) }
        };
        let arguments: Vec<Value> =
            call.arguments().into_iter().enumerate().map(argument).collect();
        let result = self.builder.call(
            self.builder.module().intrinsic(&name, &[self.vector_type(call.ty())]),
            &arguments,
        );
        call.fast_math_flags().inspect(|&flags| result.set_fast_math_flags(flags));
        result
    }

    fn call_library(&self, call: Value) -> Value {
        let (builder, width) = (self.builder, self.shapes.width);
        let form = math::widest_form(call).expect("its form says so").declare();
        let lanes = form.value_type().result().length() as u32;
        let arguments: Vec<Value> =
            call.arguments().into_iter().map(|it| builder.freeze(self.vector(it))).collect();
        let part = |first: u32| {
            let positions: Vec<u32> = (first..first + lanes).collect();
            builder.call(
                form,
                &arguments
                    .iter()
                    .map(|&it| builder.shuffle(it, it, &positions))
                    .collect::<Vec<_>>(),
            )
        };
        // A register holds all lanes of a `float`, and half of a `double`'s.
        if lanes == width {
            part(0)
        } else {
            builder.shuffle(part(0), part(lanes), &(0..width).collect::<Vec<_>>())
        }
    }

    fn access(&self, instruction: Value, form: Form, mask: Option<Value>) -> Value {
        let (builder, module) = (self.builder, self.builder.module());
        let (address, ty) = accessed(instruction).expect("its form says so");
        let (ty, is_contiguous) = (self.vector_type(ty), form == Form::Contiguous);
        let address = if is_contiguous { self.kept(address) } else { self.vector(address) };
        let stored = instruction.is(Opcode::LLVMStore).then(|| self.vector(instruction.operand(0)));
        let access = if is_contiguous && mask.is_none() {
            let access = stored
                .map_or_else(|| builder.load(ty, address), |value| builder.store(value, address));
            access.set_alignment(instruction.alignment());
            access
        } else {
            let mask = mask.unwrap_or_else(|| self.splat(module.int(1).const_int(1)));
            let (names, arguments) = match stored {
                Some(value) => {
                    (["llvm.masked.scatter", "llvm.masked.store"], [value, address, mask])
                }
                None => (["llvm.masked.gather", "llvm.masked.load"], [address, mask, ty.zero()]),
            };
            let call = builder.call(
                module.intrinsic(names[usize::from(is_contiguous)], &[ty, address.ty()]),
                &arguments,
            );
            call.add_flag_at(
                Position::Parameter(stored.is_some().into()),
                "align",
                instruction.alignment().into(),
            );
            call
        };
        for kind in ["tbaa", ACCESS_GROUP] {
            access.set_metadata(kind, instruction.metadata(kind));
        }
        access
    }

    fn repeat(&self, instruction: Value, mask: Option<Value>) {
        let builder = self.builder;
        for lane in 0..self.shapes.width {
            let position = builder.module().const_i32(lane as i32);
            let run = || {
                let result = self.copy_with(instruction, |operand| self.lane(operand, lane));
                if let Some(&slot) = self.slots.get(&instruction) {
                    builder.store(
                        builder.insert_element(self.kept(instruction), result, position),
                        slot,
                    );
                }
            };
            match mask {
                Some(mask) => builder.if_then(builder.extract_element(mask, position), run),
                None => run(),
            }
        }
    }
}
