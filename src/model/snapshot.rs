//! The memory of a process at one moment: a core, or a copy taken from a live process.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Address, Registers};

/// Reads a process's memory. Never reads a device mapping.
pub trait Memory: Send + Sync {
    /// Fills the front of `buffer` and says how many bytes that was. Bytes that were not dumped are absent, not zero.
    fn read(&self, address: Address, buffer: &mut [u8]) -> usize;

    /// A little-endian word of `size` bytes, at most eight.
    fn word(&self, address: Address, size: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        (self.read(address, bytes.get_mut(..size)?) == size).then(|| u64::from_le_bytes(bytes))
    }
}

pub struct Snapshot {
    pub memory: Arc<dyn Memory>,
    /// The folder that the process sees as `/`, where that is not ours.
    pub root: Option<PathBuf>,
    /// Further looks at a live process, oldest first.
    pub samples: Vec<Sample>,
}

/// The threads of a live process at a later moment.
pub struct Sample {
    /// By tid.
    pub threads: Vec<(u32, Registers)>,
    pub memory: Arc<dyn Memory>,
}
