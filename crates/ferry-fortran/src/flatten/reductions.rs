//! Reductions. Those of Fortran's own operators take the builder's, element by element. All others
//! follow the recipe of `omp.declare_reduction`.

use super::clauses::Binding;
use super::{Flattener, Result, Splice};
use crate::construct::{Operator, Reduction};
use crate::mlir::{Operation, Value, types};
use crate::source::{Mark, SECTION};
use ferry_builder::Operator as BuiltIn;

/// How Flang starts the symbols of the intrinsic operators' recipes. A true logical is any that is
/// not 0, so the least of several is their conjunction.
const OPERATORS: &[(&str, BuiltIn)] = &[
    ("add_reduction", BuiltIn::Add),
    ("multiply_reduction", BuiltIn::Multiply),
    ("max_", BuiltIn::Max),
    ("min_", BuiltIn::Min),
    ("iand_", BuiltIn::And),
    ("ior_", BuiltIn::Or),
    ("ieor_", BuiltIn::Xor),
    ("and_reduction", BuiltIn::UnsignedMin),
    ("or_reduction", BuiltIn::Or),
    ("neqv_reduction", BuiltIn::Xor),
];

/// What a body needs in order to use a reduction's copy.
pub enum Entry {
    Copy {
        inner: Value,
        address: Value,
        /// The lower bound and the extent of each dimension, if the body wants a descriptor.
        shape: Option<Vec<Value>>,
    },
    /// An array of which only a section has a copy. It starts `offset` bytes from that.
    Window { inner: Value, descriptor: Value, section: Value, offset: Value },
}

impl<'m> Flattener<'m> {
    pub fn reductions(&mut self, bindings: &[Binding]) -> Result<(Vec<Reduction>, Vec<Entry>)> {
        let (mut reductions, mut entries, mut windows) = (Vec::new(), Vec::new(), Vec::new());
        for &binding in bindings {
            let name = format!("{SECTION}{}", self.facts.name(binding.outer));
            if let Some(section) = bindings.iter().find(|it| self.facts.name(it.outer) == name) {
                let [start, first] = [binding.outer, section.outer].map(|it| {
                    let base = self.base_of(it);
                    self.convert(base, "i64")
                });
                let (offset, descriptor) =
                    (self.arithmetic("subi", start, first), self.load(binding.outer));
                windows.push(Entry::Window {
                    inner: binding.inner,
                    descriptor,
                    section: section.inner,
                    offset,
                });
                continue;
            }
            let (mut reduction, entry) = self.reduction(binding)?;
            reduction.variable.name = reduction.variable.name.replace(SECTION, "");
            reductions.push(reduction);
            entries.push(entry);
        }
        entries.extend(windows);
        Ok((reductions, entries))
    }

    /// The storage that the descriptor at an address describes.
    fn base_of(&mut self, address: Value) -> Value {
        let descriptor = self.load(address);
        let ty = self.ty(descriptor);
        let described = types::described(&ty).expect("an array's reduction has a descriptor");
        let ty =
            described.address.map_or_else(|| types::reference(described.contents), str::to_owned);
        self.compute("fir.box_addr", &[descriptor], &ty)
    }

    fn enter_window(&mut self, inner: Value, descriptor: Value, section: Value, offset: Value) {
        let (copy, bytes) = (self.base_of(section), "!fir.ref<!fir.array<?xi8>>");
        let copy = self.convert(copy, bytes);
        let base = self.emit(
            "fir.coordinate_of",
            &[copy, offset],
            &[types::BYTES],
            &format!("baseType = {bytes}"),
        )[0];
        let storage = self.alloca(&self.ty(descriptor));
        self.store(descriptor, storage);
        let first_word = self.convert(storage, &format!("!fir.llvm_ptr<{}>", types::BYTES));
        self.emit("fir.store", &[base, first_word], &[], "");
        self.bind(inner, storage);
    }

    /// Binds the region's arguments, at the start of the body.
    pub fn enter_reductions(&mut self, entries: &[Entry]) {
        for entry in entries {
            let (inner, address, shape) = match entry {
                Entry::Copy { inner, address, shape } => (inner, address, shape),
                &Entry::Window { inner, descriptor, section, offset } => {
                    self.enter_window(inner, descriptor, section, offset);
                    continue;
                }
            };
            let Some(shape) = shape else {
                self.bind(*inner, *address);
                continue;
            };
            let reference = self.ty(*inner);
            let ty = types::pointee(&reference).unwrap_or_default();
            let mut operands = vec![*address];
            if !shape.is_empty() {
                let shape_type = format!("!fir.shapeshift<{}>", shape.len() / 2);
                operands.push(self.compute("fir.shape_shift", shape, &shape_type));
            }
            let sizes =
                format!("operandSegmentSizes = array<i32: 1, {}, 0, 0, 0>", operands.len() - 1);
            let (descriptor, storage) =
                (self.emit("fir.embox", &operands, &[ty], &sizes)[0], self.alloca(ty));
            self.store(descriptor, storage);
            self.bind(*inner, storage);
        }
    }

    fn reduction(&mut self, binding: Binding) -> Result<(Reduction, Entry)> {
        let reference = self.ty(binding.outer);
        let ty = types::pointee(&reference).ok_or_else(|| self.unsupported("this reduction"))?;
        let described = types::described(ty);
        let (extents, element) = types::array(described.map_or(ty, |it| it.contents));
        let operator = OPERATORS.iter().find(|(start, _)| {
            let rest = binding.recipe.strip_prefix(start);
            // A declared reduction may have a name that starts alike.
            let is_type = |it: &str| it.starts_with(['i', 'f']) && it[1..].parse::<u8>().is_ok();
            rest.is_some_and(|it| !start.ends_with('_') || is_type(it) || it.starts_with("byref_"))
        });
        let operator = operator.map(|&(_, operator)| operator);
        // The parts of complex numbers add by themselves.
        let part = types::complex_part(element).filter(|_| matches!(operator, Some(BuiltIn::Add)));
        let part = part.filter(|_| described.is_some());
        let unit = part.unwrap_or(element);
        // OpenMP wants a section to be contiguous.
        let is_packed = extents.is_empty()
            || self.facts.name(binding.outer).starts_with(SECTION)
            || described.is_some() && self.facts.is_contiguous(binding.outer);
        let operator =
            operator.filter(|_| is_packed && (types::is_number(unit) || types::is_logical(unit)));
        let Some(operator) = operator.map(Operator::BuiltIn) else {
            return self.custom(binding, ty);
        };
        if described.is_none() {
            let (variable, address) = self.variable(binding.outer, ty);
            return Ok((
                Reduction { variable, operator },
                Entry::Copy { inner: binding.inner, address, shape: None },
            ));
        }

        let (descriptor, address) = (self.load(binding.outer), self.base_of(binding.outer));
        let (mut count, mut shape) =
            (self.constant(1 + i64::from(part.is_some()), "index"), Vec::new());
        for (dimension, known) in (0..).zip(&extents) {
            let dimension = self.constant(dimension, "index");
            let fields = self.emit("fir.box_dims", &[descriptor, dimension], &["index"; 3], "");
            let extent = known.map_or(fields[1], |it| self.constant(it as i64, "index"));
            count = self.arithmetic("muli", count, extent);
            shape.extend([fields[0], extent]);
        }
        let (mut variable, address) = self.variable(address, unit);
        variable.name = self.facts.name(binding.outer);
        variable.count = (part.is_some() || !extents.is_empty()).then(|| self.operand(count));
        Ok((
            Reduction { variable, operator },
            Entry::Copy { inner: binding.inner, address, shape: Some(shape) },
        ))
    }

    fn custom(&mut self, binding: Binding, ty: &str) -> Result<(Reduction, Entry)> {
        let recipe: &'m Operation = self.recipe(binding.recipe)?;
        let [_, initializer, combiner, _, cleanup, ..] = &recipe.regions[..] else {
            return Err(self.unsupported("this reduction"));
        };
        let is_by_value = recipe.get("type").and_then(types::pointee).is_none();
        let original = initializer.first().and_then(|it| it.arguments.first());
        let reads_original = original.is_some_and(|&it| !self.facts.accesses(it).is_empty())
            || types::described(ty).is_some();
        let reference = types::reference(ty);
        let (pair, name) = ([&*reference; 2], |job| format!("ferry.{job}.{}", binding.recipe));
        let initialize = self.function(name("initialize"), &pair, |this, it| {
            let original = match is_by_value {
                true if reads_original => this.load(it[1]),
                true => this.compute("fir.undefined", &[], ty),
                false => it[1],
            };
            let identity = this.splice(initializer, &[original, it[0]], Splice::Recipe)?;
            if is_by_value {
                this.store(identity[0], it[0]);
            }
            Ok(())
        })?;
        let combine = self.function(name("combine"), &pair, |this, it| {
            let operands = [it[0], it[1]].map(|it| if is_by_value { this.load(it) } else { it });
            let result = this.splice(combiner, &operands, Splice::Recipe)?;
            if is_by_value {
                this.store(result[0], it[0]);
            }
            Ok(())
        })?;
        let (mut variable, address) = self.variable(binding.outer, ty);
        if !cleanup.is_empty() && !is_by_value {
            variable.destroy = Some(self.function(name("destroy"), &pair[..1], |this, it| {
                this.splice(cleanup, it, Splice::Recipe).map(drop)
            })?);
        }
        let operator = Operator::Custom { initialize, combine, reads_original };
        Ok((
            Reduction { variable, operator },
            Entry::Copy { inner: binding.inner, address, shape: None },
        ))
    }

    /// With the `task` modifier, the tasks that `body` makes may take part in the reductions of
    /// which this thread has copies.
    pub fn with_task_reductions(
        &mut self,
        operation: &'m Operation,
        body: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        if !self.is_marked(operation, Mark::TaskReductions)
            || operation.clause("reduction").is_empty()
        {
            return body(self);
        }
        let copies = operation.bindings("reduction").into_iter();
        let copies: Vec<_> = copies.map(|it| Binding { outer: it.inner, ..it }).collect();
        let (reductions, _) = self.reductions(&copies)?;
        self.construct(crate::construct::Kind::Taskgroup { reductions }, body)
    }
}
