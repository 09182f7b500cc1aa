//! Reads job logs and pasted text into a `Capture`.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use crate::model::{Capture, Progress, Source};

/// Reads a log as it streams by.
pub fn read(_source: &Arc<Source>, _reader: &mut dyn Read, _progress: &Progress) -> io::Result<Capture> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Reads a plain regular file.
pub fn read_file(source: &Arc<Source>, mut file: File, progress: &Progress) -> io::Result<Capture> {
    read(source, &mut file, progress)
}

/// The lines around a place in a log.
pub struct Excerpt {
    /// Each line's position and text.
    pub lines: Vec<(u64, String)>,
    /// The index of the line that holds the place.
    pub focus: usize,
}

/// The text around `position`, broken into lines.
pub fn excerpt(_source: &Source, _position: u64, _bytes_before: u64, _bytes_after: u64) -> io::Result<Excerpt> {
    Err(io::ErrorKind::Unsupported.into())
}
