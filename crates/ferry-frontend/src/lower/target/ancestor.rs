//! Reverse offload: `target device(ancestor: 1)`.

use crate::Outcome;
use crate::emit::Code;
use crate::lower::{Lowering, Step};
use ferry_abi::map::ANCESTOR_DEVICE;
use ferry_directive::{ClauseKind, DirectiveKind, Keyword};

impl Lowering<'_> {
    /// The marker's `device` operand, if the construct runs on the host that launched the kernel.
    pub(super) fn ancestor(&self, step: Step) -> Outcome<Option<Code>> {
        let clause = step.clause(ClauseKind::Device).filter(|it| it.has(Keyword::Ancestor));
        let Some(clause) = clause else { return Ok(None) };
        let mut requirements = self.tree.of_kind(DirectiveKind::Requires);
        let level = clause.expression().and_then(|it| self.constant(step.construct, it));
        let message = if level != Some(1) {
            "`ancestor` takes the constant 1"
        } else if !requirements.any(|it| it.directive.clause(ClauseKind::ReverseOffload).is_some())
        {
            "`ancestor` needs `#pragma omp requires reverse_offload`"
        } else {
            return Ok(Some(Code::new(ANCESTOR_DEVICE)));
        };
        Err(self.error(step.construct, clause.span, message).into())
    }
}
