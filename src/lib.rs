//! faultmap

mod classify;
mod input;
mod locate;
mod model;
mod unwind;
