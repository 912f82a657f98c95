//! The memory that checked host code has allocated: it starts unset, and reports say where it is from.

use crate::lock;
use ferry_abi::check::UNSET;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

/// Only this much of a block is filled, so that a huge idle one costs nothing.
const FILLED_BYTES: usize = 64 << 20;
/// Once a shard has this many blocks, small ones are not recorded.
const MANY: usize = 1 << 14;
const SMALL_BYTES: usize = 1 << 10;
/// Allocators give threads arenas of about this size.
const ARENA_SHIFT: u32 = 26;
const RECENT_ARRAYS: usize = 64;

/// Return addresses, and then zeros.
type Callers = [usize; 10];
/// Each block's end and callers, by its start.
type Shard = Mutex<BTreeMap<usize, (usize, Callers)>>;

static BLOCKS: [Shard; 16] = [const { Mutex::new(BTreeMap::new()) }; _];

thread_local! {
    /// The latest arrays on the stack, in a circle: the start, the end, and the code that made it.
    static ARRAYS: RefCell<(usize, [[usize; 3]; RECENT_ARRAYS])> = const { RefCell::new((0, [[0; 3]; _])) };
    static STACK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// # Safety
/// The range is the program's, and holds nothing yet.
pub unsafe fn fill(range: Range<usize>) {
    let start = range.start.next_multiple_of(4);
    let words = range.end.saturating_sub(start).min(FILLED_BYTES) / 4;
    // SAFETY: the caller promises it.
    unsafe { std::slice::from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(start), words) }
        .fill(UNSET);
}

/// `frame` is the frame pointer of a function that the allocating code has called.
pub fn add(range: Range<usize>, frame: usize) {
    let mut blocks = lock(shard(range.start));
    if range.len() >= if blocks.len() < MANY { 1 } else { SMALL_BYTES } {
        blocks.insert(range.start, (range.end, callers(frame)));
    }
}

/// Returns its end, if it was recorded.
pub fn remove(start: usize) -> Option<usize> {
    Some(lock(shard(start)).remove(&start)?.0)
}

pub fn end_of(start: usize) -> Option<usize> {
    Some(lock(shard(start)).get(&start)?.0)
}

pub fn add_array(range: Range<usize>, caller: usize) {
    ARRAYS.with_borrow_mut(|(count, arrays)| {
        let new = [range.start, range.end, caller];
        if arrays[*count % RECENT_ARRAYS] != new {
            *count += 1;
            arrays[*count % RECENT_ARRAYS] = new;
        }
    });
}

/// The calls that made the block, or the array on this thread's stack, that holds `address`.
pub fn origin(address: usize) -> Vec<usize> {
    let in_heap = |shard: &Shard| {
        let (_, &(end, callers)) = lock(shard).range(..=address).next_back()?;
        (address < end).then(|| callers.into_iter().take_while(|&caller| caller != 0).collect())
    };
    let on_stack = |(count, arrays): &(usize, [[usize; 3]; RECENT_ARRAYS])| {
        let mut latest =
            (0..RECENT_ARRAYS).map(|age| arrays[count.wrapping_sub(age) % RECENT_ARRAYS]);
        latest
            .find(|&[start, end, _]| (start..end).contains(&address))
            .map(|[.., caller]| vec![caller])
    };
    BLOCKS.iter().find_map(in_heap).or_else(|| ARRAYS.with_borrow(on_stack)).unwrap_or_default()
}

fn shard(address: usize) -> &'static Shard {
    &BLOCKS[(address >> ARENA_SHIFT) % BLOCKS.len()]
}

/// Follows frame pointers, which checked code keeps. An unwinder would be too slow for every `malloc`.
fn callers(mut frame: usize) -> Callers {
    let ((mut bottom, top), mut callers) = (stack_bounds(), Callers::default());
    for caller in &mut callers {
        if frame < bottom || frame.saturating_add(16) > top || !frame.is_multiple_of(8) {
            break;
        }
        bottom = frame + 16;
        (frame, *caller) = (crate::host::read_pointer(frame), crate::host::read_pointer(frame + 8));
    }
    callers
}

fn stack_bounds() -> (usize, usize) {
    if STACK.get().1 == 0 {
        let (mut start, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once they have been set.
        unsafe {
            let mut attributes = std::mem::zeroed();
            if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
                libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
                libc::pthread_attr_destroy(&mut attributes);
            }
        }
        STACK.set((start.addr(), (start.addr() + size).max(1)));
    }
    STACK.get()
}
