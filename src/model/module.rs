//! Executables and libraries, and how far the files found for them can be trusted.

use std::sync::Arc;

use super::{Bias, BuildId, Text, basename, named_enum};

named_enum! {
    Status {
        /// The file on this machine was shown to be the one that ran.
        Verified = "verified",
        /// Nothing contradicts the file, and too little confirms it.
        Unverified = "unverified",
        /// The file is another build. Nothing is taken from it.
        Mismatch = "mismatch",
        Missing = "missing",
    }
}

named_enum! {
    /// What a library is for.
    Family {
        C = "C runtime",
        Cxx = "C++ runtime",
        Fortran = "Fortran runtime",
        Rust = "Rust runtime",
        OpenMp = "OpenMP",
        Mpi = "MPI",
        Transport = "transport",
        GpuCollectives = "GPU collectives",
        GpuDriver = "GPU driver",
        GpuRuntime = "GPU runtime",
        GpuMath = "GPU math",
        CpuMath = "CPU math",
        Io = "I/O",
        Python = "Python",
        PyTorch = "PyTorch",
        Java = "Java",
        Sanitizer = "sanitizer",
        Allocator = "allocator",
        Kernel = "kernel",
    }
}

impl Family {
    /// A language's own runtime, which faults on what its callers hand it.
    pub fn is_runtime(self) -> bool {
        matches!(self, Self::C | Self::Cxx | Self::Fortran | Self::Rust | Self::Kernel | Self::Sanitizer)
    }

    /// Code in which a rank waits for other ranks or for its GPU.
    pub fn is_waited_in(self) -> bool {
        matches!(self, Self::Mpi | Self::Transport | Self::GpuCollectives | Self::GpuDriver | Self::GpuRuntime)
    }
}

/// A module wherever it is loaded, shared by all the processes that ran it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModuleFile {
    /// The path that the process knew it by.
    pub path: Text,
    /// Of the module that ran: from the input, or from a verified file.
    pub build_id: Option<BuildId>,
    pub status: Status,
    /// The evidence for the status.
    pub reason: Text,
    /// The file on this machine that was used or refused.
    pub file: Option<Text>,
    /// Where its debug data came from.
    pub debug_data: Option<Text>,
    pub family: Option<Family>,
}

impl ModuleFile {
    pub fn name(&self) -> &str {
        basename(&self.path)
    }
}

/// A module in one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub file: Arc<ModuleFile>,
    pub bias: Option<Bias>,
}
