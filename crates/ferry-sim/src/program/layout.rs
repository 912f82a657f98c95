//! Orders a function's blocks, and packs its registers.
//!
//! Of a warp's parted lanes, those at the lowest address run first. With each loop's blocks kept
//! together and all else in topological order (Bourdoncle's weak topological order), that makes
//! lanes meet again at the first block they have in common, as a GPU's do.

use super::{Action, Operation};

/// Joins `blocks`, whose branches name blocks, into code whose branches name operations. Each block
/// falls through to the next. Returns the code and its number of registers; the first `fixed`
/// registers keep their numbers.
pub fn arrange(
    mut blocks: Vec<Vec<Operation>>,
    registers: usize,
    fixed: usize,
) -> (Vec<Operation>, usize) {
    let registers = pack_registers(&mut blocks, registers, fixed);
    let successors: Vec<Vec<usize>> = (blocks.iter_mut().enumerate())
        .map(|(index, block)| {
            let next = falls_through(block).then_some(index + 1);
            let targets = block.last_mut().map_or(&mut [][..], Operation::targets);
            targets.iter().map(|&target| target as usize).chain(next).collect()
        })
        .collect();
    let order = order(&successors);
    let (mut code, mut starts) = (Vec::<Operation>::new(), vec![0; blocks.len()]);
    for (position, &index) in order.iter().enumerate() {
        starts[index] = code.len() as u32;
        let needs_jump =
            falls_through(&blocks[index]) && order.get(position + 1) != Some(&(index + 1));
        code.append(&mut blocks[index]);
        if needs_jump {
            let action = Action::Branch { target: index as u32 + 1 };
            let place = code.last().map_or(0, |last| last.place);
            code.push(Operation { action, guard: None, counted: false, place });
        }
    }
    for target in code.iter_mut().flat_map(Operation::targets) {
        *target = starts[*target as usize];
    }
    (code, registers)
}

pub fn ends_block(action: &Action) -> bool {
    use Action::{Branch, Exit, Return, Switch, Trap};
    matches!(action, Branch { .. } | Switch { .. } | Return | Exit | Trap)
}

fn falls_through(block: &[Operation]) -> bool {
    block.last().is_none_or(|last| last.guard.is_some() || !ends_block(&last.action))
}

/// The blocks that the first one reaches, in weak topological order.
fn order(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut search = Search { successors, number: vec![0; successors.len()] };
    // The components still to place, last first. Each starts with its head.
    let mut pending = search.components(&[0]);
    while let Some(component) = pending.pop() {
        order.push(component[0]);
        // Without its head, a loop falls apart into blocks and inner loops.
        component[1..].iter().for_each(|&block| search.number[block] = 0);
        pending.extend(search.components(&successors[component[0]]));
    }
    order
}

struct Search<'a> {
    successors: &'a [Vec<usize>],
    /// Zero for a block not yet visited, its height on the stack, or `DONE`.
    number: Vec<usize>,
}

impl Search<'_> {
    const DONE: usize = usize::MAX;

    /// Tarjan's strongly connected components of the unvisited blocks, in reverse topological order.
    fn components(&mut self, roots: &[usize]) -> Vec<Vec<usize>> {
        let (mut components, mut stack) = (Vec::new(), Vec::new());
        // Each block on the path, its successors still to visit, and the lowest number it reaches.
        let mut path = vec![(None, roots.iter(), 0)];
        while let Some((block, rest, lowest)) = path.last_mut() {
            match rest.next() {
                Some(&next) if self.number[next] == 0 => {
                    stack.push(next);
                    self.number[next] = stack.len();
                    path.push((Some(next), self.successors[next].iter(), stack.len()));
                }
                Some(&next) => *lowest = self.number[next].min(*lowest),
                None => {
                    let (block, lowest) = (*block, *lowest);
                    path.pop();
                    if block.is_some_and(|block| self.number[block] == lowest) {
                        let component = stack.split_off(lowest - 1);
                        component.iter().for_each(|&member| self.number[member] = Self::DONE);
                        components.push(component);
                    } else if let Some((_, _, above)) = path.last_mut() {
                        *above = lowest.min(*above);
                    }
                }
            }
        }
        components
    }
}

/// Lets registers that live within one block share rows, so that a warp's frame stays in cache.
fn pack_registers(blocks: &mut [Vec<Operation>], registers: usize, fixed: usize) -> usize {
    #[derive(Clone, Copy)]
    enum Life {
        Unused,
        Within { block: usize, last: usize },
        Long,
    }
    let mut lives = vec![Life::Unused; registers];
    lives[..fixed].fill(Life::Long);
    for (index, block) in blocks.iter_mut().enumerate() {
        for (last, operation) in block.iter_mut().enumerate() {
            let certain = operation.guard.is_none();
            operation.visit_registers(|register, written| {
                let life = &mut lives[register.index()];
                *life = match *life {
                    Life::Unused if written && certain => Life::Within { block: index, last },
                    Life::Within { block, .. } if block == index => Life::Within { block, last },
                    _ => Life::Long,
                };
            });
        }
    }
    let mut rows: Vec<_> = (0..registers as u32).map(|r| (r < fixed as u32).then_some(r)).collect();
    let (mut count, mut free) = (fixed as u32, Vec::new());
    for (position, operation) in blocks.iter_mut().flat_map(|block| block.iter_mut().enumerate()) {
        let mut ended = Vec::new();
        operation.visit_registers(|register, _| {
            let life = lives[register.index()];
            register.0 = *rows[register.index()].get_or_insert_with(|| {
                let recycled = if let Life::Long = life { None } else { free.pop() };
                count += u32::from(recycled.is_none());
                recycled.unwrap_or(count - 1)
            });
            if matches!(life, Life::Within { last, .. } if last == position)
                && !ended.contains(&register.0)
            {
                ended.push(register.0);
            }
        });
        free.append(&mut ended);
    }
    count as usize
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_loop_comes_before_its_exit_and_its_head_before_its_latch() {
        // As LLVM lays it out: the latch (1) and the exit (2) above the head (3) and body (4).
        let successors = [vec![3], vec![3, 2], vec![], vec![1, 4], vec![1, 2], vec![2]];
        assert_eq!(super::order(&successors), [0, 3, 4, 1, 2]);
    }
}
