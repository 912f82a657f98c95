//! `atomic`: one instruction where there is one, else a compare-and-swap loop, else a lock.

mod form;

use super::{Lowering, Step};
use crate::Outcome;
use crate::binding::{Type, TypeKind};
use crate::emit::{Code, call};
use crate::syntax::Extent;
use ferry_directive::{Clause, ClauseKind, DirectiveKind, Keyword, Leaf};
use form::{Atomic, Captured, Change};
use std::fmt;

/// A memory order, numbered as the `__atomic` builtins take it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Relaxed = 0,
    Acquire = 2,
    Release = 3,
    AcqRel = 4,
    SeqCst = 5,
}

impl fmt::Display for Order {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", *self as u8)
    }
}

impl Order {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "relaxed" => Self::Relaxed,
            "acquire" => Self::Acquire,
            "release" => Self::Release,
            "acq_rel" => Self::AcqRel,
            "seq_cst" => Self::SeqCst,
            _ => return None,
        })
    }

    pub fn written(leaf: &Leaf) -> Option<Self> {
        leaf.clauses.iter().find_map(|clause| Self::named(clause.kind.name()))
    }

    fn in_argument(clause: &Clause) -> Option<Self> {
        clause.keyword().map(Keyword::name).and_then(Self::named)
    }

    fn for_load(self) -> Self {
        match self {
            Self::Release => Self::Relaxed,
            Self::AcqRel => Self::Acquire,
            other => other,
        }
    }

    fn for_store(self) -> Self {
        match self {
            Self::Acquire => Self::Relaxed,
            Self::AcqRel => Self::Release,
            other => other,
        }
    }
}

/// The variables of one atomic operation.
struct Operation<'s> {
    change: Change<'s>,
    ty: Code,
    /// The object, as an expression that is safe to evaluate again.
    x: Code,
    /// What is combined or compared with it, and what a comparison stores.
    operand: Code,
    desired: Code,
    old: Code,
    new: Code,
    /// Whether the object was changed.
    success: Code,
    order: Order,
    failure_order: Order,
    is_captured: bool,
}

impl Operation<'_> {
    fn condition(&self) -> Code {
        match self.change {
            Change::Compare { relation, .. } => self.old.binary(relation, &self.operand),
            _ => Code::new(1),
        }
    }

    fn new_value(&self) -> Code {
        match self.change {
            Change::None => self.old.clone(),
            Change::Write(_) | Change::Compare { .. } => self.desired.clone(),
            Change::Update { operator, is_swapped: true, .. } => {
                self.operand.binary(operator, &self.old)
            }
            Change::Update { operator, .. } => self.old.binary(operator, &self.operand),
        }
        .cast(&self.ty)
    }

    /// The builtin that does it in one instruction, and the trait that its types must have.
    fn instruction(&self) -> Option<(&'static str, &'static str)> {
        Some(match self.change {
            Change::Update { operator: "+", .. } => ("add", "has_sum"),
            Change::Update { operator: "-", is_swapped: false, .. } => ("sub", "has_sum"),
            Change::Update { operator: "&", .. } => ("and", "has_bits"),
            Change::Update { operator: "|", .. } => ("or", "has_bits"),
            Change::Update { operator: "^", .. } => ("xor", "has_bits"),
            Change::Compare { relation: "<", .. } => ("max", "has_order"),
            Change::Compare { relation: ">", .. } => ("min", "has_order"),
            _ => return None,
        })
    }
}

/// The traits of `__ferry::atomic` in the support header, for types that are known.
fn has_trait(name: &str, x: &Type, operand: Option<&Type>) -> bool {
    let is_integer = operand.is_none_or(Type::is_integer);
    let has_bits = matches!(x.kind, TypeKind::Integer { .. }) && is_integer && !x.is_enumeration;
    let is_no_wider = operand.is_some_and(|it| it.kind == TypeKind::Floating && it.size <= x.size);
    let is_native = x.is_scalar() && x.kind != TypeKind::Complex && x.size <= Some(8);
    is_native
        && match name {
            "has_bits" => has_bits,
            "has_sum" => {
                has_bits
                    || (x.kind == TypeKind::Floating
                        && x.size >= Some(4)
                        && (is_integer || is_no_wider))
            }
            "has_order" => {
                has_bits && operand.is_some_and(|it| it.kind == x.kind && it.size == x.size)
            }
            _ => true,
        }
}

impl<'a> Lowering<'a> {
    pub(super) fn atomic(&mut self, step: Step) -> Outcome {
        let atomic = self.atomic_form(step)?;
        let known = self.bindings.expression(self.source.unparenthesised(atomic.x));
        if known.is_some_and(|it| !it.ty.is_scalar() && !it.ty.is_dependent()) {
            let message = "`atomic` applies only to a number or a pointer";
            return Err(self.source.error(atomic.x.start, message).into());
        }
        let anchor = self.out.anchor(step.statement().start);
        self.block(|this| {
            let is_bit_field = known.is_some_and(|it| it.is_bit_field);
            let operation = this.begin_operation(step, &atomic, is_bit_field);
            match is_bit_field {
                true => this.locked(step, &operation)?,
                false => this.choose_method(step, &atomic, &operation)?,
            }
            if let Some(result) = atomic.result {
                this.out.statement(this.expression(result).assign(&operation.success));
            }
            let Operation { old, new, success, .. } = &operation;
            match atomic.capture.map(|(v, captured)| (this.expression(v), captured)) {
                Some((v, Captured::Old)) => this.out.statement(v.assign(old)),
                Some((v, Captured::New)) => this.out.statement(v.assign(success.choose(new, old))),
                Some((v, Captured::OldOnFailure)) => {
                    this.out.statement_if(&success.unary("!"), v.assign(old))
                }
                None => {}
            }
            Ok(())
        })?;
        self.out.anchor(anchor);
        Ok(())
    }

    fn atomic_form(&self, step: Step) -> Outcome<Atomic<'a>> {
        let statement = step.statement();
        let (atomic, forms) = match (step.has(ClauseKind::Compare), step.has(ClauseKind::Capture)) {
            _ if step.has(ClauseKind::Read) => (self.atomic_read(statement), "`v = x;`"),
            _ if step.has(ClauseKind::Write) => (self.atomic_write(statement), "`x = expr;`"),
            (false, false) => (
                self.atomic_update(statement),
                "`x++;`, `x op= expr;`, `x = x op expr;` or `x = expr op x;`",
            ),
            (false, true) => (
                self.atomic_capture(statement),
                "`v = x++;`, `v = x op= expr;` or a block of `v = x;` and an update of `x`",
            ),
            (true, false) => (
                self.atomic_compare(statement).filter(|it| it.capture.is_none()),
                "`if (x < expr) { x = expr; }`, `if (x == e) { x = d; }` or the same with `?:`",
            ),
            (true, true) => (
                self.atomic_compare_capture(statement),
                "a block of `v = x;` and a conditional update of `x`, or `if (x == e) { x = d; } else { v = x; }`",
            ),
        };
        atomic.ok_or_else(|| {
            let error = self.source.error(statement.start, "this statement cannot be made atomic");
            Box::new(error.note(format!("with these clauses, `atomic` takes {forms}")))
        })
    }

    fn begin_operation(
        &mut self,
        step: Step,
        atomic: &Atomic<'a>,
        is_bit_field: bool,
    ) -> Operation<'a> {
        let written = self.expression(atomic.x);
        let deduced = self.deduced_type();
        let (x, ty) = match is_bit_field {
            true => (written.clone(), written.promoted_type()),
            false => {
                let x = self.out.local("atomic", deduced, written.address()).dereference();
                (x.clone(), x.unqualified_type())
            }
        };
        let ty = self.out.alias(ty);
        let mut evaluate = |extent: Extent| {
            let value = self.expression(extent);
            let known = self.bindings.expression(self.source.unparenthesised(extent));
            let is_bit_field = known.is_some_and(|it| it.is_bit_field);
            self.out.local(
                "operand",
                deduced,
                if is_bit_field { value.binary("+", 0) } else { value },
            )
        };
        let one = Code::new(1);
        let (operand, desired) = match atomic.change {
            Change::None | Change::Update { operand: None, .. } => (one.clone(), one),
            Change::Update { operand: Some(operand), .. } => (evaluate(operand), one),
            Change::Write(value) => (one, self.out.local("value", &ty, self.expression(value))),
            Change::Compare { relation: "==", compared, desired } => {
                (evaluate(compared), self.out.local("value", &ty, self.expression(desired)))
            }
            Change::Compare { compared, .. } => {
                let value = evaluate(compared);
                (value.clone(), value)
            }
        };
        let [old, new] = ["old", "new"].map(|purpose| self.out.fresh(purpose));
        self.out.statement(format_args!("{ty} {old}, {new}"));
        let success = self.out.local("success", "int", 1);
        let order =
            Order::written(step.leaf).or_else(|| self.default_order()).unwrap_or(Order::Relaxed);
        let failure_order =
            step.clause(ClauseKind::Fail).and_then(Order::in_argument).unwrap_or(order.for_load());
        let (change, is_captured) =
            (atomic.change, atomic.capture.is_some() || atomic.result.is_some());
        Operation {
            change,
            ty,
            x,
            operand,
            desired,
            old,
            new,
            success,
            order,
            failure_order,
            is_captured,
        }
    }

    fn default_order(&self) -> Option<Order> {
        let mut requirements = self.tree.of_kind(DirectiveKind::Requires);
        requirements.find_map(|it| {
            Order::in_argument(it.directive.clause(ClauseKind::AtomicDefaultMemOrder)?)
        })
    }

    fn choose_method(&mut self, step: Step, atomic: &Atomic, operation: &Operation) -> Outcome {
        let bindings = self.bindings;
        let type_of =
            |extent| bindings.expression(self.source.unparenthesised(extent)).map(|it| &*it.ty);
        let operand = match atomic.change {
            Change::Update { operand, .. } => {
                operand.filter(|it| !self.is_exact_float(*it, type_of(atomic.x)))
            }
            Change::Compare { compared, .. } => Some(compared),
            _ => None,
        };
        let (x_type, operand_type) = (type_of(atomic.x), operand.and_then(type_of));
        let known =
            x_type.filter(|x| !x.is_dependent() && !operand_type.is_some_and(Type::is_dependent));
        let traits =
            Code::template("atomic", [operation.ty.clone(), operation.operand.unqualified_type()]);
        let instruction = operation.instruction();
        let methods = instruction
            .map(|(name, needs)| (Some(name), needs))
            .into_iter()
            .chain([(None, "is_native")]);
        for (instruction, needs) in methods {
            match known {
                Some(x) if !has_trait(needs, x, operand_type) => continue,
                Some(_) => {}
                None => {
                    self.out.write(format_args!("if constexpr ({} != 0)", traits.scoped(needs)))
                }
            }
            self.block(|this| {
                match instruction {
                    Some(name) => this.fetch(name, operation),
                    None => this.native(operation),
                }
                Ok(())
            })?;
            if known.is_some() {
                return Ok(());
            }
            self.out.write("else");
        }
        self.locked(step, operation)
    }

    /// Whether it is a literal that a `float` holds exactly. Adding that in `double` and rounding
    /// gives what adding in `float` does.
    fn is_exact_float(&self, operand: Extent, x: Option<&Type>) -> bool {
        let value = self.source.text(self.source.unparenthesised(operand)).parse::<f64>();
        x.is_some_and(|x| x.kind == TypeKind::Floating)
            && value.is_ok_and(|value| value.is_finite() && f64::from(value as f32) == value)
    }

    fn fetch(&mut self, name: &str, operation: &Operation) {
        let Operation { x, old, new, success, operand, ty, order, .. } = operation;
        let fetched =
            call!(format_args!("__atomic_fetch_{name}"), x.address(), operand.cast(ty), order);
        self.out.statement(old.assign(fetched));
        if operation.is_captured {
            self.out.statement(success.assign(operation.condition()));
            self.out.statement(new.assign(operation.new_value()));
        }
    }

    fn native(&mut self, operation: &Operation) {
        let Operation { x, old, new, success, order, failure_order, .. } = operation;
        let [x, old_address, new_address] = [x, old, new].map(Code::address);
        let compute = new.assign(operation.new_value());
        match operation.change {
            Change::None => {
                self.out.statement(call!("__atomic_load", x, old_address, order.for_load()))
            }
            Change::Write(_) => {
                self.out.statement(compute);
                self.out.statement(match operation.is_captured {
                    true => call!("__atomic_exchange", x, new_address, old_address, order),
                    false => call!("__atomic_store", x, new_address, order.for_store()),
                });
            }
            _ => {
                self.out.statement(call!("__atomic_load", x, old_address, failure_order));
                let swap = call!(
                    "__atomic_compare_exchange",
                    x,
                    old_address,
                    new_address,
                    0,
                    order,
                    failure_order
                );
                let has_lost = compute.binary(",", swap.unary("!"));
                self.out.statement(format_args!(
                    "while ({} && {has_lost})",
                    success.assign(operation.condition())
                ));
            }
        }
    }

    fn locked(&mut self, step: Step, operation: &Operation) -> Outcome {
        let Operation { x, old, new, success, .. } = operation;
        self.exclusively(&self.location(step.construct), ".atomic", &Code::new(0), |this| {
            this.out.statement(old.assign(x));
            if !matches!(operation.change, Change::None) {
                // A bit-field may hold less than it is given.
                let store = new.assign(x.assign(operation.new_value()));
                this.out.statement_if(&success.assign(operation.condition()), store);
            }
            Ok(())
        })
    }
}
