//! One ELF file and its debug data.

mod address;

pub use address::{BuildId, ElfAddress, FileOffset};
