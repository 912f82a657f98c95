//! How many teams and threads a launch gets, and how they are arranged.

use super::Function;
use crate::device::{Launch, MAX_THREADS, Result, Shape};
use crate::settings::SETTINGS;
use ferry_abi::block::{self, WARP, whole_warps};
use ferry_abi::formula::Formula;
use ferry_abi::side_table::{self, Kernel, Spread, Threads};

/// Enough warps to hide latency, and few enough that several teams share a multiprocessor.
const USUAL_THREADS: u32 = 256;
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
/// The largest [`side_table::Parameter::Count`]: whole blocks of any width reach 2^31.
const MAX_COUNT: u64 = (1 << 31) + MAX_THREADS as u64;
/// Teams that loop fill the device this many times, so that an uneven last wave costs little.
const WAVES: u64 = 8;
/// The most teams for a `distribute` loop. More would only add to the cost of starting them.
const MAX_DISTRIBUTED_TEAMS: u64 = 1 << 20;
/// Teams for each multiprocessor where no loop says how much work there is.
const TEAMS_WITHOUT_A_LOOP: u64 = 4;

/// The dimensions of one GPU launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    /// Each block's dynamic shared memory.
    pub shared_bytes: u32,
}

pub struct Geometry {
    threads: [u32; 3],
    /// How much of `extent` one block takes.
    stride: [u32; 3],
    /// The threads or teams needed along each axis.
    extent: [u64; 3],
    /// The most of them in one launch.
    reach: [u64; 3],
    pub thread_limit: u32,
}

/// One launch's part of the iteration space.
pub struct Tile {
    pub grid: Grid,
    pub first: [u64; 3],
    pub count: [u64; 3],
}

impl Geometry {
    pub fn choose(
        kernel: &Kernel,
        launch: &Launch<'_>,
        function: &dyn Function,
        multiprocessors: u32,
    ) -> Result<Self> {
        let mut geometry = Self::arrange(kernel, launch, function, multiprocessors)?;
        if is_serial(kernel, launch) {
            geometry.reach = [1; 3];
        }
        Ok(geometry)
    }

    fn arrange(
        kernel: &Kernel,
        launch: &Launch<'_>,
        function: &dyn Function,
        multiprocessors: u32,
    ) -> Result<Self> {
        if let side_table::Grid::Cover { trips } = &kernel.grid {
            return Ok(Self::cover(kernel, trips, launch, function.max_threads()));
        }
        let mut threads = team_size(kernel, launch, function.max_threads());
        if let (side_table::Grid::OverThreads { trips: Some(trips) }, Threads::Any { .. }, None) =
            (&kernel.grid, &kernel.threads, launch.thread_limit.or(launch.num_teams))
            && function.checks_races()
        {
            threads = trips.evaluate(launch.arguments).div_ceil(2).clamp(1, threads.into()) as u32;
        }
        let is_limited = kernel.threads == Threads::Serial || launch.thread_limit.is_some();
        let thread_limit = if is_limited { limit(launch) } else { threads };
        if let side_table::Grid::CoverTeams { trips, teams_in_block: rows } = &kernel.grid {
            return Ok(Self::tiled(
                [threads, *rows, 1],
                [*rows, 1, 1],
                extent(trips, launch),
                thread_limit,
            ));
        }
        let teams = match (&kernel.grid, launch.num_teams) {
            (side_table::Grid::OneTeam, _) => 1,
            _ if bound_members(kernel, launch) == Some(Spread::Threads) => 1,
            (_, Some(requested)) if !kernel.accepts_fewer_teams => requested.into(),
            (_, requested) => {
                let resident = function.resident_teams(threads)?.max(1).into();
                let teams = team_count(kernel, launch, threads, resident, multiprocessors);
                teams.clamp(1, requested.or(launch.max_teams).map_or(MAX_GRID[0], u64::from))
            }
        };
        let extent = [teams, 1, 1];
        Ok(Self { threads: [threads, 1, 1], stride: [1; 3], extent, reach: extent, thread_limit })
    }

    fn cover(kernel: &Kernel, trips: &[Formula], launch: &Launch<'_>, max_threads: u32) -> Self {
        let extent = extent(trips, launch);
        let asked = launch.thread_limit.filter(|&size| size >= 2 * WARP);
        let size =
            SETTINGS.trial_threads.or(kernel.tuned_threads).or(asked).unwrap_or(USUAL_THREADS);
        let threads = match kernel.threads {
            Threads::Fixed(size) => kernel.block.unwrap_or([size, 1, 1]),
            _ => block::shape(extent, size.min(max_threads), kernel.is_transposed),
        };
        Self::tiled(threads, threads, extent, limit(launch))
    }

    fn tiled(threads: [u32; 3], stride: [u32; 3], extent: [u64; 3], thread_limit: u32) -> Self {
        let reach = [0, 1, 2].map(|axis| {
            let width = u64::from(stride[axis]);
            MAX_GRID[axis].min(MAX_COUNT / width) * width
        });
        Self { threads, stride, extent, reach, thread_limit }
    }

    pub fn shape(&self) -> Shape {
        let teams = (0..3).map(|axis| self.extent[axis].div_ceil(self.stride[axis].into()));
        Shape { teams: teams.fold(1, u64::saturating_mul), threads: self.threads.iter().product() }
    }

    /// The most teams in one launch.
    pub fn teams_at_once(&self) -> u64 {
        self.tile([0; 3]).grid.teams.into_iter().map(u64::from).product()
    }

    pub fn tiles(&self) -> impl Iterator<Item = Tile> {
        let starts = |axis: usize| (0..self.extent[axis]).step_by(self.reach[axis] as usize);
        starts(2).flat_map(move |z| {
            starts(1).flat_map(move |y| starts(0).map(move |x| self.tile([x, y, z])))
        })
    }

    fn tile(&self, first: [u64; 3]) -> Tile {
        let count = [0, 1, 2].map(|axis| self.reach[axis].min(self.extent[axis] - first[axis]));
        let teams = [0, 1, 2].map(|axis| count[axis].div_ceil(self.stride[axis].into()) as u32);
        Tile { grid: Grid { teams, threads: self.threads, shared_bytes: 0 }, first, count }
    }
}

fn is_serial(kernel: &Kernel, launch: &Launch<'_>) -> bool {
    kernel.serial.is_some_and(|serial| {
        (launch.has_one_team() || !serial.needs_one_team())
            && (limit(launch) == 1 || !serial.needs_one_thread())
    })
}

/// Whether every launch starts at the first iteration along so many axes, with blocks of any shape.
pub fn fits_one_launch(kernel: &Kernel, launch: &Launch<'_>, axes: u8) -> bool {
    let (side_table::Grid::Cover { trips } | side_table::Grid::CoverTeams { trips, .. }) =
        &kernel.grid
    else {
        return true;
    };
    let mut limits = trips.iter().zip(MAX_GRID).take(axes.into());
    axes == 0
        || !is_serial(kernel, launch)
            && limits.all(|(it, most)| it.evaluate(launch.arguments) <= most)
}

fn extent(trips: &[Formula], launch: &Launch<'_>) -> [u64; 3] {
    [0, 1, 2].map(|axis| trips.get(axis).map_or(1, |trips| trips.evaluate(launch.arguments)))
}

fn limit(launch: &Launch<'_>) -> u32 {
    launch.thread_limit.or(launch.max_threads).unwrap_or(MAX_THREADS).min(MAX_THREADS)
}

/// What the threads of a launch stand for, if a limit on those undoes the spreading.
fn bound_members(kernel: &Kernel, launch: &Launch<'_>) -> Option<Spread> {
    let is_bound = |spread: &Spread| match spread {
        Spread::Teams => launch.max_teams.is_some(),
        Spread::Threads => launch.max_threads.is_some(),
    };
    kernel.spread.filter(is_bound).filter(|_| !matches!(kernel.threads, Threads::Fixed(_)))
}

fn team_size(kernel: &Kernel, launch: &Launch<'_>, max_threads: u32) -> u32 {
    if let Some(size) =
        kernel.disjoint.as_ref().and_then(|it| it.threads).filter(|_| launch.is_usual)
    {
        return size;
    }
    // A team's `thread_limit` says nothing of how many teams a block may hold.
    let thread_limit = launch.thread_limit.filter(|_| kernel.spread != Some(Spread::Teams));
    let wanted = match (&kernel.threads, thread_limit) {
        (Threads::Serial, _) => 1,
        _ if bound_members(kernel, launch) == Some(Spread::Teams) => 1,
        (Threads::Fixed(size), _) => return *size,
        (Threads::Exactly(formula), _) | (Threads::Requested(formula), None) => {
            match formula.evaluate(launch.arguments) {
                0 => USUAL_THREADS.min(max_threads).into(),
                requested => requested,
            }
        }
        (_, Some(requested)) => requested.into(),
        (Threads::Unknown, None) => MAX_THREADS.into(),
        (Threads::Any { useful }, None) => {
            let useful = useful.as_ref().map(|formula| formula.evaluate(launch.arguments));
            // A lone team has nobody to share its multiprocessor with.
            let is_alone = kernel.grid == side_table::Grid::OneTeam && useful.is_some();
            let most = max_threads.min(if is_alone { MAX_THREADS } else { USUAL_THREADS });
            useful.map_or(most, |useful| whole_warps(useful, most)).into()
        }
    };
    wanted.min(limit(launch).into()) as u32
}

fn team_count(
    kernel: &Kernel,
    launch: &Launch<'_>,
    threads: u32,
    resident: u64,
    multiprocessors: u32,
) -> u64 {
    let evaluate = |formula: &Formula| formula.evaluate(launch.arguments);
    // Each team of a reduction pays to combine its result, and the last one reads them all.
    let reduces = kernel.reduction_bytes != 0;
    match &kernel.grid {
        side_table::Grid::OverThreads { trips } => {
            let needed = trips.as_ref().map_or(resident, |t| evaluate(t).div_ceil(threads.into()));
            needed.min(if reduces { resident } else { WAVES * resident })
        }
        side_table::Grid::OverTeams { trips: Some(trips) } => {
            evaluate(trips).min(if reduces { WAVES * resident } else { MAX_DISTRIBUTED_TEAMS })
        }
        _ => resident.min(TEAMS_WITHOUT_A_LOOP * u64::from(multiprocessors)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ferry_abi::formula::{Operation, Step};
    use proptest::prelude::*;

    /// A function of this many threads at most, on a device that holds 1000 teams.
    struct Fake(u32);

    impl Function for Fake {
        fn max_threads(&self) -> u32 {
            self.0
        }
        fn resident_teams(&self, _: u32) -> Result<u32> {
            Ok(1000)
        }
        fn enqueue(&self, _: Grid, _: &mut [u64]) -> Result<()> {
            Ok(())
        }
    }

    fn argument(index: u32) -> Formula {
        Formula(vec![Step { bits: 64, operation: Operation::Argument(index) }])
    }

    fn cover(extent: [u64; 3], thread_limit: Option<u32>, max_threads: u32) -> Geometry {
        let launch = Launch { arguments: &extent, thread_limit, ..Launch::default() };
        Geometry::cover(&Kernel::default(), &[0, 1, 2].map(argument), &launch, max_threads)
    }

    #[test]
    fn blocks_follow_the_trip_counts() {
        let block = |extent| cover(extent, None, 1024).threads;
        assert_eq!(block([1 << 20, 1, 1]), [256, 1, 1]);
        assert_eq!(block([40, 1, 1]), [64, 1, 1]);
        assert_eq!(block([4096, 4096, 1]), [32, 8, 1]);
        assert_eq!(block([4096, 2, 1]), [128, 2, 1]);
        assert_eq!(block([3, 5, 1000]), [3, 5, 17]);
        assert_eq!(cover([0, 9, 1], None, 1024).shape().teams, 0);
    }

    #[test]
    fn requests_are_granted_exactly_and_settings_only_bound() {
        let kernel = Kernel {
            grid: side_table::Grid::OverThreads { trips: Some(argument(0)) },
            threads: Threads::Any { useful: None },
            ..Kernel::default()
        };
        let shape = |launch: Launch<'_>| {
            let launch = Launch { arguments: &[1 << 30], ..launch };
            let shape = Geometry::choose(&kernel, &launch, &Fake(128), 10).unwrap().shape();
            (shape.teams, shape.threads)
        };
        let bounded = Launch { max_teams: Some(5), max_threads: Some(45), ..Launch::default() };
        assert_eq!(shape(Launch::default()), (8000, 128));
        assert_eq!(shape(bounded), (5, 45));
        let (num_teams, thread_limit) = (Some(i32::MAX as u32), Some(1023));
        assert_eq!(shape(Launch { num_teams, thread_limit, ..bounded }), (i32::MAX as u64, 1023));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..<_>::default() })]

        #[test]
        fn tiles_cover_the_space_within_the_hardware_limits(
            x in prop_oneof![1..100_u64, 1..1_u64 << 33],
            y in prop_oneof![1..10_u64, 1..1_u64 << 20],
            z in prop_oneof![1..10_u64, 1..1_u64 << 18],
            thread_limit in prop::option::of(1..=1024_u32),
            max_threads in 1..=1024_u32,
        ) {
            let mut covered = 0_u128;
            for Tile { grid, count, .. } in cover([x, y, z], thread_limit, max_threads).tiles() {
                prop_assert!(grid.threads.iter().product::<u32>() <= max_threads);
                prop_assert!(grid.threads[2] <= block::MAX_Z);
                for axis in 0..3 {
                    let teams = u64::from(grid.teams[axis]);
                    let threads = teams * u64::from(grid.threads[axis]);
                    prop_assert!(teams <= MAX_GRID[axis] && (count[axis]..=MAX_COUNT).contains(&threads));
                }
                covered += count.into_iter().map(u128::from).product::<u128>();
            }
            prop_assert_eq!(covered, [x, y, z].into_iter().map(u128::from).product::<u128>());
        }
    }
}
