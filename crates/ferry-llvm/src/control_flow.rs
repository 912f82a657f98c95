//! Builds conditionals and loops at an insertion point.

use crate::{Block, Builder, Value};

impl Builder {
    /// Ends the current block at the insertion point, leaving the builder at its end. Returns a
    /// block with the instructions that followed, which is empty if none did.
    pub fn split(&self) -> Block {
        let (head, mark) = (self.block(), self.unreachable());
        let tail = match mark.next() {
            Some(next) => next.split_block(),
            None => self.add_block("next"),
        };
        mark.next().into_iter().chain([mark]).for_each(Value::erase);
        self.move_to_end(head);
        tail
    }

    /// A new block, placed after the current one.
    pub fn add_block(&self, name: &str) -> Block {
        let block = self.function().add_block(name);
        block.move_after(self.block());
        block
    }

    /// Goes on at the start of a block, such as [`Builder::split`] returned.
    pub fn resume(&self, block: Block) {
        match block.first() {
            Some(first) => self.move_before(first),
            None => self.move_to_end(block),
        }
    }

    /// `if (test) { then }`, leaving the builder after it.
    pub fn if_then(&self, test: Value, then: impl FnOnce()) {
        self.if_else(test, then, || {});
    }

    /// `if (test) { then } else { otherwise }`, leaving the builder after it. Returns what each arm
    /// returned, with the block in which it ended.
    pub fn if_else<T>(
        &self,
        test: Value,
        then: impl FnOnce() -> T,
        otherwise: impl FnOnce() -> T,
    ) -> [(T, Block); 2] {
        let after = self.split();
        let (no, yes) = (self.add_block("else"), self.add_block("then"));
        self.branch(test, yes, no);
        self.move_to_end(yes);
        let first = (then(), self.jump(after).block());
        self.move_to_end(no);
        let second = (otherwise(), self.jump(after).block());
        self.resume(after);
        [first, second]
    }

    /// `for (i = start; i < end; i += step) body(i)`, unsigned, leaving the builder after it. The
    /// sum must not wrap. Returns the backward branch, for `llvm.loop` metadata.
    pub fn for_range(
        &self,
        start: Value,
        end: Value,
        step: Value,
        body: impl FnOnce(Value),
    ) -> Value {
        let (after, before) = (self.split(), self.block());
        let top = self.add_block("loop");
        self.branch(self.below(start, end), top, after);
        self.move_to_end(top);
        let index = self.phi(start.ty(), &[(start, before)]);
        body(index);
        let next = self.add(index, step).no_unsigned_wrap();
        index.add_incoming(next, self.block());
        let back = self.branch(self.below(next, end), top, after);
        self.resume(after);
        back
    }

    /// `while (test()) body()`, leaving the builder after it.
    pub fn while_loop(&self, test: impl FnOnce() -> Value, body: impl FnOnce()) {
        let after = self.split();
        let (inside, top) = (self.add_block("body"), self.add_block("while"));
        self.jump(top);
        self.move_to_end(top);
        self.branch(test(), inside, after);
        self.move_to_end(inside);
        body();
        self.jump(top);
        self.resume(after);
    }
}
