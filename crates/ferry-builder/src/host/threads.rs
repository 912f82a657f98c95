//! `parallel` and `teams`: each body becomes a microtask that libomp forks.

use super::captures;
use super::libomp::{Kmp, Runtime, Site, ident};
use crate::region::{self, Body, Marker, Parallel, Teams};
use ferry_llvm::{Function, Position, Value};

pub fn lower(runtime: &Runtime) {
    let module = runtime.module;
    let calls = [Marker::Parallel.calls(module), Marker::Teams.calls(module)].concat();
    // The facts follow captures from body to body, so all are gathered before any body changes.
    let facts: Vec<_> = calls.iter().map(|&call| captures::facts(module, call)).collect();
    let in_teams: Vec<_> = calls.iter().map(|&call| is_in_teams(call)).collect();
    for ((call, facts), in_teams) in calls.into_iter().zip(facts).zip(in_teams) {
        let Some(body) = Body::of(call) else { continue };
        let site = runtime.site(call);
        let microtask = Microtask::new(&site, &body, &facts);
        match Marker::of(call) {
            Some(Marker::Teams) => teams(&site, &Teams::of(call), &microtask),
            _ if in_teams => {
                parallel(&site, &always_forking(&site, Parallel::of(call)), &microtask)
            }
            _ => parallel(&site, &Parallel::of(call), &microtask),
        }
        call.erase();
        body.function.erase();
    }
}

fn is_in_teams(call: Value) -> bool {
    let around = Body::user(call.function()).map(|(outer, _)| outer);
    around.is_some_and(|outer| Marker::of(outer) == Some(Marker::Teams) || is_in_teams(outer))
}

/// In a serialised region libomp forgets which team it belongs to, but not in a fork of one thread.
fn always_forking(site: &Site, parallel: Parallel) -> Parallel {
    let (one, forks) =
        (site.runtime.module.const_i32(1), site.builder.is_nonzero(parallel.condition));
    let num_threads = site.builder.select(forks, parallel.num_threads, one);
    Parallel { condition: one, num_threads, ..parallel }
}

fn parallel(site: &Site, parallel: &Parallel, microtask: &Microtask) {
    let (module, builder) = (site.runtime.module, &site.builder);
    let fork = || {
        if !parallel.num_threads.is_zero() {
            site.call(Kmp::PushNumThreads, &[parallel.num_threads]);
        }
        if parallel.proc_bind != 0 {
            site.call(Kmp::PushProcBind, &[module.const_i32(parallel.proc_bind as i32)]);
        }
        microtask.fork(site, Kmp::ForkCall);
    };
    let run_alone = || {
        let ids = [site.thread_id(), module.const_i32(0)].map(|id| {
            let slot = builder.local(id.ty(), "thread");
            builder.store(id, slot);
            slot
        });
        site.call(Kmp::SerializedParallel, &[]);
        let call = builder.call(microtask.function, &[&ids[..], &microtask.arguments].concat());
        // Inlined, its queries of the team could be merged with those outside.
        call.add_flag("noinline");
        site.call(Kmp::EndSerializedParallel, &[]);
    };
    site.choose(parallel.condition, fork, run_alone);
}

fn teams(site: &Site, teams: &Teams, microtask: &Microtask) {
    if !teams.num_teams.is_zero() || !teams.thread_limit.is_zero() {
        site.call(Kmp::PushNumTeams, &[teams.num_teams, teams.thread_limit]);
    }
    microtask.fork(site, Kmp::ForkTeams);
}

/// `void (i32 *global_id, i32 *team_id, words...)`, and the words.
struct Microtask {
    function: Function,
    arguments: Vec<Value>,
}

impl Microtask {
    fn new(site: &Site, body: &Body, facts: &[captures::Facts]) -> Self {
        let module = site.runtime.module;
        let widen = |&capture: &Value| match capture.ty().is_pointer() {
            true => capture,
            false => site.builder.reinterpret(capture, module.int(64)),
        };
        let arguments: Vec<Value> = body.captures.iter().map(widen).collect();
        let mut types = vec![module.ptr(); 2];
        types.extend(arguments.iter().map(|argument| argument.ty()));
        let function = region::change_parameters(body.function, &types, |builder, parameters| {
            let id = builder.load(module.int(32), parameters[0]);
            site.runtime.set_thread_id(builder.function(), id);
            let words = parameters[2..].iter().zip(&body.captures);
            words.map(|(&word, capture)| builder.reinterpret(word, capture.ty())).collect()
        });
        for index in 0..2 {
            function.add_flag_at(Position::Parameter(index), "noalias", 0);
        }
        for (index, facts) in facts.iter().enumerate() {
            facts.attach(function, Position::Parameter(2 + index));
        }
        Self { function, arguments }
    }

    fn fork(&self, site: &Site, how: Kmp) {
        let count = site.runtime.module.const_i32(self.arguments.len() as i32);
        let fixed = [site.ident(ident::PLAIN), count, *self.function];
        site.call_plain(how, &[&fixed[..], &self.arguments].concat());
    }
}
