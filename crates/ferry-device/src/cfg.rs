//! Questions about a function's control flow.

use ferry_llvm::{Block, Function, Opcode};
use std::collections::{HashMap, HashSet};

/// The starts and all that `next` leads to from them, in a fixed order.
pub fn flood<T: Copy + Eq + std::hash::Hash>(
    starts: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> Vec<T>,
) -> Vec<T> {
    let mut seen = HashSet::new();
    let mut found: Vec<T> = starts.into_iter().filter(|&start| seen.insert(start)).collect();
    let mut visited = 0;
    while let Some(&item) = found.get(visited) {
        found.extend(next(item).into_iter().filter(|&other| seen.insert(other)));
        visited += 1;
    }
    found
}

/// The blocks that `next` leads to from the starts, each after those that it leads to.
pub fn postorder<T: Copy + Eq + std::hash::Hash>(
    starts: &[T],
    next: impl Fn(T) -> Vec<T>,
) -> Vec<T> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut path = vec![(None, starts.to_vec())];
    while let Some((block, pending)) = path.last_mut() {
        match pending.pop() {
            Some(other) if seen.insert(other) => path.push((Some(other), next(other))),
            Some(_) => {}
            None => {
                order.extend(*block);
                path.pop();
            }
        }
    }
    order
}

/// The strongly connected components that hold a cycle.
pub fn cycles(function: Function) -> Vec<Vec<Block>> {
    let order = postorder(&[function.entry()], Block::successors);
    let mut left: HashSet<Block> = order.iter().copied().collect();
    let mut found = Vec::new();
    for &root in order.iter().rev() {
        if left.remove(&root) {
            let component = flood([root], |block| {
                block.predecessors().into_iter().filter(|other| left.remove(other)).collect()
            });
            if component.len() > 1 || root.successors().contains(&root) {
                found.push(component);
            }
        }
    }
    found
}

/// For each block from which the function can return, the first block that every such path from
/// it passes. `None` stands for the return itself.
pub fn meeting_points(function: Function) -> HashMap<Block, Option<Block>> {
    let returns = |block: &Block| block.terminator().is_some_and(|last| last.is(Opcode::LLVMRet));
    let exits: Vec<Block> = function.blocks().into_iter().filter(returns).collect();
    let order = postorder(&exits, Block::predecessors);
    let number: HashMap<Block, usize> = order.iter().copied().zip(0..).collect();

    // Cooper, Harvey and Kennedy's algorithm, on the reversed graph.
    let root = order.len();
    let mut parent: Vec<Option<usize>> = vec![None; root + 1];
    parent[root] = Some(root);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, block) in order.iter().enumerate().rev() {
            let successors = block.successors().into_iter().filter_map(|s| number.get(&s).copied());
            let known = successors.chain(returns(block).then_some(root));
            let common = known.filter(|&s| parent[s].is_some()).reduce(|mut one, mut other| {
                while one != other {
                    let lower = if one < other { &mut one } else { &mut other };
                    *lower = parent[*lower].unwrap_or(root);
                }
                one
            });
            changed |= std::mem::replace(&mut parent[index], common) != common;
        }
    }
    let block = |index: Option<usize>| order.get(index?).copied();
    order.iter().zip(parent).map(|(&from, to)| (from, block(to))).collect()
}
