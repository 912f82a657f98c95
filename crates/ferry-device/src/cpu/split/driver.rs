//! Emits the loops over a split region's threads, one for each phase.

use super::super::generate::always_inline;
use super::super::groups::Unsplit;
use super::super::independence::Independence;
use super::super::members::Group;
use super::super::plan::Sharing;
use super::step::{FINISHED, Step};
use ferry_llvm::{Block, Builder, Type, Value};

const CACHE_LINE: u32 = 64;

pub fn fill(region: &Unsplit, step: &Step, independence: Option<&Independence>) {
    let (driver, module) = (region.driver, region.driver.module());
    let builder = Builder::at_end(driver.entry());
    always_inline(step.function);
    let mut shared = driver.parameters();
    let count = shared.remove(0);
    let (before, after) =
        (builder.local(step.uniforms, "before"), builder.local(step.uniforms, "after"));
    // The spare elements keep arrays of 1024 from falling into the same cache sets.
    let spare = 16;
    let array = |&(ty, alignment): &(Type, u32)| {
        let array = match region.size {
            Some(size) => builder.local(ty.array((size + spare).into()), ""),
            None => builder.alloca_array(ty, builder.add(count, module.const_i32(spare as i32))),
        };
        array.set_alignment(alignment.max(CACHE_LINE));
        Independence::mark_shared(array);
        array
    };
    let arrays: Vec<Value> = step.arrays.iter().map(array).collect();
    let sharing = region.sharing.clone().map(|sharing| {
        let copies =
            [sharing.copies, vec![None, Some(step.uniforms), None], vec![None; arrays.len()]];
        Sharing { copies: copies.concat(), ..sharing }
    });

    let phases: Vec<Block> = step.successors.iter().map(|_| driver.add_block("phase")).collect();
    let finished = Builder::at_end(driver.add_block("finished")).ret(None).block();
    builder.jump(phases[0]);
    for (number, successors) in step.successors.iter().enumerate() {
        builder.move_to_end(phases[number]);
        builder.memcpy(before, after, module.const_i64(module.size_of(step.uniforms) as i64), 1);
        builder.store(module.const_i32(FINISHED), after);
        let arguments =
            [&shared, &[module.const_i32(number as i32), before, after][..], &arrays].concat();
        let group = Group { member: step.function, count, shared: &arguments, independence };
        match &sharing {
            Some(sharing) => group.spread(&builder, shared[0], sharing),
            None => group.run_in_loop(&builder),
        }
        let cases: Vec<_> =
            successors.iter().map(|&next| (module.const_i32(next as i32), phases[next])).collect();
        builder.switch(builder.load(module.int(32), after), finished, &cases);
    }
}
