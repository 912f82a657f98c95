//! The block of a grid that covers a loop. The link picks it if it knows the extent, and else the launch.

pub const WARP: u32 = 32;
pub const MAX_Z: u32 = 64;
/// One sector of `float`s.
const TILE_WIDTH: u32 = 8;

/// A block of at most `size` threads that leaves few of them outside `extent`.
pub fn shape(extent: [u64; 3], size: u32, is_transposed: bool) -> [u32; 3] {
    if is_transposed
        && extent[0] >= (2 * WARP).into()
        && size >= WARP
        && extent[1] >= (size / TILE_WIDTH).into()
    {
        return [TILE_WIDTH, size / TILE_WIDTH, 1];
    }
    let up_to = |trips: u64, most: u32| trips.clamp(1, most.max(1).into()) as u32;
    // Short rows lie side by side in a warp. Longer ones are cut into whole warps.
    let is_short = extent[0] < (2 * WARP).into() && (extent[1], extent[2]) != (1, 1);
    let narrowest = up_to(if is_short { extent[0] } else { WARP.into() }, size);
    let y = up_to(extent[1], size / narrowest);
    let z = up_to(extent[2], MAX_Z.min(size / (narrowest * y)));
    let room = size / (y * z);
    let x = if is_short || room < WARP {
        narrowest
    } else {
        whole_warps(extent[0], room / WARP * WARP)
    };
    [x, y, z]
}

pub fn whole_warps(threads: u64, most: u32) -> u32 {
    (threads.clamp(1, most.into()) as u32).next_multiple_of(WARP).min(most)
}
