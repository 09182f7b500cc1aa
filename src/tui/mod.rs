//! The terminal interface.

use std::io;
use std::path::PathBuf;

use crate::input::{Failure, Request};
use crate::pipeline::Search;

pub fn run(_request: Request, _search: Search, _source_map: Vec<(PathBuf, PathBuf)>) -> io::Result<Vec<Failure>> {
    Err(io::Error::other("the interface is not built yet; use `faultmap report`"))
}
