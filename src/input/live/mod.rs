//! Running processes, through procfs and ptrace.
//!
//! All that can be read while a process runs is read first. Then its threads are stopped together, their registers
//! and stacks are copied, and they are let go. Unwinding and symbolizing come later, from the copy.

mod deadline;
mod error;
mod find;
mod maps;
mod memory;
mod moment;
mod target;
mod threads;
mod tracer;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use error::Error;
pub use find::{Selector, find};

use self::target::Target;
use crate::model::{Capture, CapturedProcess, Memory, Progress, Registers, Text, text_of};

pub struct Options {
    /// Whether to take the threads. Without them, the process is never stopped.
    pub stop: bool,
    /// How many looks to take in all.
    pub samples: u32,
    /// From the start of one look to the start of the next.
    pub interval: Duration,
}

/// Unwinds one thread while it stands still. Only the memory that it reads is kept.
pub type InPlace<'a> = Box<dyn Fn(&Registers, &dyn Memory) + Send + Sync + 'a>;

/// Makes the unwinder for a process from its mappings and modules. Never called while the process is stopped.
type Prepare<'p, 'a> = &'p (dyn Fn(&CapturedProcess) -> InPlace<'a> + Sync);

pub fn hostname() -> Option<Text> {
    nix::unistd::gethostname().ok().map(|name| text_of(name.as_encoded_bytes()))
}

/// One result for each of `pids`. A process that may be looked at but not stopped is a capture with a warning.
pub fn read<'a>(
    pids: &[u32],
    options: &Options,
    prepare: &(dyn Fn(&CapturedProcess) -> InPlace<'a> + Sync),
    progress: &Progress,
) -> Vec<Result<Capture, Error>> {
    let mut targets: Vec<Result<Target, Error>> = pids.iter().map(|_| Err(Error::Gone)).collect();
    side_by_side(&mut targets, "reading memory maps", progress, |index, target| *target = Target::open(pids[index]));

    let looks = if options.stop { options.samples.max(1) } else { 0 };
    for look in 1..=looks {
        let start = Instant::now();
        side_by_side(&mut targets, "copying stacks", progress, |_, target| {
            if let Ok(target) = target {
                target.look(prepare);
            }
        });
        if look == looks || !targets.iter().flatten().any(Target::can_be_stopped) {
            break;
        }
        progress.report("sampling", look.into(), Some(looks.into()));
        std::thread::sleep(options.interval.saturating_sub(start.elapsed()));
    }
    targets.into_iter().map(|target| target.map(Target::into_capture)).collect()
}

/// The work waits on other processes, so it has threads of its own and leaves rayon's free for `prepare`.
fn side_by_side<T: Send>(items: &mut [T], what: &str, progress: &Progress, work: impl Fn(usize, &mut T) + Sync) {
    let total = items.len();
    let workers = std::thread::available_parallelism().map_or(1, usize::from).clamp(4, 32).min(total);
    let queue = Mutex::new(items.iter_mut().enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || {
        while let Some((index, item)) = next() {
            progress.report(what, index as u64, Some(total as u64));
            work(index, item);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..workers {
            // At the limit on threads, fewer do the work.
            drop(std::thread::Builder::new().spawn_scoped(scope, drain));
        }
        drain();
    });
}
