//! What a task copies when it is created.
//!
//! The copies are the fields of a struct, which the elements of variable-length arrays follow. Two
//! functions construct and destroy them, and the task's body gives them their names back.

use crate::Outcome;
use crate::binding::{Use, VariableId};
use crate::emit::{Code, call};
use crate::lower::Lowering;
use crate::lower::copies::aligned;

/// One thing to copy.
pub(super) struct Copied {
    /// The original, as an lvalue.
    original: Code,
    /// Absent for a value of the generated code's own, which keeps its name in the body.
    used: Option<Use>,
    shape: Shape,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Number,
    /// Its field is a `void *`, since a struct can't hold a pointer to a variable-length array.
    Pointer,
    Object,
    VariableLength {
        rank: usize,
    },
}

/// The data of one task construct.
pub(super) struct Data {
    copies: Vec<Copied>,
    record: Code,
    /// The type of each field, or of its elements if it has variable length.
    types: Vec<Code>,
    /// The alignment of each, which its variable may have raised.
    alignments: Vec<Code>,
    pub size: Code,
    pub alignment: Code,
    pub construct: Code,
    pub destroy: Code,
    pub originals: Code,
}

impl Copied {
    pub fn number(name: &Code) -> Self {
        Self { original: name.clone(), used: None, shape: Shape::Number }
    }

    pub fn pointer(name: &Code) -> Self {
        Self { shape: Shape::Pointer, ..Self::number(name) }
    }

    pub fn object(name: &Code) -> Self {
        Self { shape: Shape::Object, ..Self::number(name) }
    }

    fn stored_type(&self) -> Code {
        match self.shape {
            Shape::Pointer => Code::new("void *"),
            Shape::Number | Shape::Object => self.original.unqualified_type(),
            Shape::VariableLength { rank } => {
                (0..rank).fold(self.original.clone(), |array, _| array.index(0)).unqualified_type()
            }
        }
    }

    fn has_variable_length(&self) -> bool {
        matches!(self.shape, Shape::VariableLength { .. })
    }
}

impl Data {
    pub fn holds(&self, variable: VariableId) -> bool {
        self.copies.iter().any(|copy| copy.used.is_some_and(|used| used.variable == variable))
    }
}

fn field(record: &Code, index: usize) -> Code {
    record.dereference().member(format_args!("__field_{index}"))
}

impl Lowering<'_> {
    pub(super) fn copied_variable(&self, used: Use) -> Copied {
        let ty = &self.bindings.variable(used.variable).ty;
        let shape = match () {
            () if ty.is_pointer() => Shape::Pointer,
            () if ty.is_scalar() => Shape::Number,
            () if ty.is_variable_length() => Shape::VariableLength { rank: ty.rank() },
            () => Shape::Object,
        };
        Copied { original: self.spell(&used), used: Some(used), shape }
    }

    /// Writes what comes before the marker. The originals are read when the marker runs.
    pub(super) fn task_data(&mut self, copies: Vec<Copied>) -> Outcome<Data> {
        let null = Code::null;
        let types: Vec<_> = copies.iter().map(|copy| self.out.alias(copy.stored_type())).collect();
        let alignment = |(copy, ty): (&Copied, &Code)| {
            copy.used.and_then(|used| self.alignment_of(used)).unwrap_or(ty.alignment())
        };
        let mut data = Data {
            alignments: copies.iter().zip(&types).map(alignment).collect(),
            types,
            copies,
            record: null(),
            size: Code::new(0),
            alignment: Code::new(1),
            construct: null(),
            destroy: null(),
            originals: null(),
        };
        if data.copies.is_empty() {
            return Ok(data);
        }
        let declare =
            |(index, (copy, ty)): (usize, (&Copied, &Code))| match copy.has_variable_length() {
                true => format!("struct __ferry_elements __field_{index};"),
                false => format!("{ty} __field_{index} {};", aligned(&data.alignments[index])),
            };
        let fields: String = data.copies.iter().zip(&data.types).enumerate().map(declare).collect();
        let tag = self.out.fresh("data");
        self.out.statement(format_args!("struct {tag} {{ {fields} }}"));
        data.record = self.out.alias(format_args!("struct {tag}"));
        (data.size, data.alignment) = (data.record.size(), data.record.alignment());

        // Two for each copy: where the original begins, and where it ends.
        let originals = self.out.fresh("originals");
        self.out
            .statement(format_args!("const volatile char *{originals}[{}][2]", data.copies.len()));
        for (index, (copy, slack)) in data.copies.iter().zip(&data.alignments).enumerate() {
            let [begin, end] = [0, 1].map(|side| originals.index(index).index(side));
            self.out.statement(begin.assign(copy.original.address().cast("const volatile char *")));
            if copy.has_variable_length() {
                self.out.statement(end.assign(begin.binary("+", copy.original.size())));
                data.size = data.size.binary("+", copy.original.size().binary("+", slack));
            }
        }
        data.originals = originals;
        data.construct = self.helper_function(2, |this| this.construct_copies(&data))?;
        data.destroy = self.destroy_function(&data)?;
        Ok(data)
    }

    fn construct_copies(&mut self, data: &Data) -> Outcome {
        let record = self.typed_parameter(0, &data.record);
        let originals = self.typed_parameter(1, &Code::new("__typeof__(char *[2])"));
        let free = self.out.local("free", "char *", record.binary("+", 1).cast("char *"));
        for (index, (copy, ty)) in data.copies.iter().zip(&data.types).enumerate() {
            let [begin, end] = [0, 1].map(|side| originals.index(index).index(side));
            let field = field(&record, index);
            if !copy.has_variable_length() {
                self.copy_object(copy, ty, &field.address(), &begin);
                continue;
            }
            let (first, count) = (field.member("__first"), field.member("__count"));
            self.out.statement(first.assign(call!(
                "__builtin_align_up",
                free,
                data.alignments[index]
            )));
            self.out.statement(count.assign(end.binary("-", &begin).binary("/", ty.size())));
            self.out.statement(free.assign(first.binary("+", end.binary("-", &begin))));
            self.repeat(&count, |this, counter| {
                let offset = counter.binary("*", ty.size());
                this.copy_object(
                    copy,
                    ty,
                    &first.binary("+", &offset),
                    &begin.binary("+", &offset),
                );
                Ok(())
            })?;
        }
        Ok(())
    }

    fn copy_object(&mut self, copy: &Copied, ty: &Code, to: &Code, from: &Code) {
        let (to, from) = (to.cast("void *"), from.cast("void *"));
        self.out.statement(match copy.shape {
            Shape::Number => to
                .cast(ty.pointer_type())
                .dereference()
                .assign(from.cast(ty.pointer_type()).dereference()),
            _ if copy.shape == Shape::Pointer || !self.is_cxx() => {
                call!("__builtin_memcpy", to, from, ty.size())
            }
            _ => call!(Code::template("copy_into", [ty.clone()]), to, from),
        });
    }

    fn destroy_function(&mut self, data: &Data) -> Outcome<Code> {
        let objects = data.copies.iter().zip(&data.types).enumerate().rev();
        let objects =
            objects.filter(|(_, (copy, _))| !matches!(copy.shape, Shape::Number | Shape::Pointer));
        let objects: Vec<_> = objects.collect();
        if objects.is_empty() || !self.is_cxx() {
            return Ok(Code::null());
        }
        let function = self.helper_function(1, |this| {
            let record = this.typed_parameter(0, &data.record);
            for &(index, (copy, ty)) in &objects {
                let field = field(&record, index);
                let (first, count) = match copy.has_variable_length() {
                    true => (field.member("__first"), field.member("__count")),
                    false => (field.address(), Code::new(1)),
                };
                this.out.statement(call!(
                    Code::template("destroy_each", [ty.clone()]),
                    first,
                    count
                ));
            }
            Ok(())
        })?;
        let trivial = objects.iter().map(|(_, (_, ty))| call!("__is_trivially_destructible", ty));
        let all_trivial = trivial.fold(Code::new(1), |all, one| all.binary("&&", one));
        Ok(all_trivial.choose(Code::null().cast("void *"), function))
    }

    /// Opens the task's body. A scalar moves on into a local, which the optimiser keeps in a register.
    pub(super) fn name_copies(&mut self, data: &Data) {
        if data.copies.is_empty() {
            return;
        }
        let record = self.typed_parameter(0, &data.record);
        for (index, copy) in data.copies.iter().enumerate() {
            let field = field(&record, index);
            let value = match copy.shape {
                Shape::Pointer => field.cast(self.out.alias(copy.original.unqualified_type())),
                _ => field.clone(),
            };
            match (copy.used, copy.shape) {
                (None, _) => self.out.define(copy.original.type_of(), &copy.original, value),
                (Some(used), Shape::Number | Shape::Pointer) => self.declare_copy(used, &value),
                (Some(used), Shape::Object) => self.stand_for(used, &field.address()),
                (Some(used), _) => self.stand_for(used, &field.member("__first").cast("void *")),
            }
        }
    }
}
