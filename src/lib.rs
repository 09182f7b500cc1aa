//! faultmap

mod classify;
mod input;
mod model;
mod unwind;
