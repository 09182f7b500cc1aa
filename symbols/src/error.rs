//! What stops a file from being opened, and the lesser problems met while reading it.

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

/// Why a file cannot be opened as a [`Binary`](crate::Binary).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's fields are the parts of its message")]
pub enum Error {
    /// The system refused.
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    /// A folder, device, FIFO or socket. It was not opened.
    #[error("{}: not a regular file", path.display())]
    NotRegular { path: PathBuf },
    /// It does not start with an ELF header.
    #[error("{}: not an ELF file", path.display())]
    NotElf { path: PathBuf },
    /// An ELF file that no process loads.
    #[error("{}: {kind}, not an executable or shared library", path.display())]
    NotLoadable { path: PathBuf, kind: &'static str },
}

/// What was lost on the way to a partial answer. Each is kept once.
#[derive(Debug, Default)]
pub(crate) struct Problems(Mutex<Vec<String>>);

impl Problems {
    /// A build with thousands of missing `.dwo` files needs no more than a few examples.
    const MOST: usize = 8;

    pub fn add(&self, problem: String) {
        let mut problems = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if problems.len() < Self::MOST && !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    pub fn to_vec(&self) -> Vec<String> {
        let mut problems = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        problems.sort();
        if problems.len() == Self::MOST {
            problems.push("there may be more problems of these kinds".to_owned());
        }
        problems
    }
}
