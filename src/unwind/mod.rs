//! Registers and memory in, frames out. One walker serves every processor; what differs is in tables.
//!
//! Each step takes the best evidence there is: the context that the kernel saved for a signal handler, then the
//! module's unwind tables, then the return address of a call that went nowhere, then frame pointers, then a scan.

mod cfi;
mod code;
mod crash;
mod guess;
mod walker;
mod window;

use std::sync::Arc;

use faultmap_symbols::Binary;

use self::code::{RuleCache, Sites};
use self::walker::Walker;
use crate::model::{Address, AddressKind, AddressSpace, Bias, FoundBy, Memory, Registers, SignalInfo};

/// The `end_reason` of a stack that is whole.
pub const COMPLETE: &str = "reached the outermost frame";

/// The files of a process's modules.
pub trait Code: Sync {
    /// `None` where the file is missing or is another build.
    fn module_at(&self, address: Address) -> Option<(&Arc<Binary>, Bias)>;
}

pub struct Walk {
    /// Innermost first.
    pub frames: Vec<WalkedFrame>,
    pub end_reason: &'static str,
    pub crash: Option<Crash>,
}

#[derive(Clone, Copy, Debug)]
pub struct WalkedFrame {
    pub address: Address,
    pub kind: AddressKind,
    /// A frame that rests on a guess counts as found by that guess.
    pub found_by: FoundBy,
    pub sp: Option<Address>,
    pub is_trampoline: bool,
}

/// The first fault of a thread, below any handlers that raised it again, aborted or hung.
pub struct Crash {
    pub frame: usize,
    pub registers: Registers,
    pub signal: SignalInfo,
}

/// Remembers the unwind rules at each address of each file, across threads and processes.
#[derive(Default)]
pub struct Unwinder {
    rules: RuleCache,
}

impl Unwinder {
    /// The stack of one thread. `signal` is given for the thread that took it.
    pub fn walk(
        &self,
        registers: &Registers,
        memory: &dyn Memory,
        space: &AddressSpace,
        code: &dyn Code,
        signal: Option<SignalInfo>,
    ) -> Walk {
        let mut walker = Walker::new(Sites::new(registers.arch, memory, space, code, &self.rules));
        let end = walker.run(registers);
        let crash = crash::find(&walker, registers, signal);
        Walk { frames: walker.frames, end_reason: end.reason(), crash }
    }
}
