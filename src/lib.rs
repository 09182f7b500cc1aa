//! faultmap

mod analysis;
mod classify;
mod cli;
mod input;
mod locate;
mod model;
mod pipeline;
mod render;
mod resolve;
mod tui;
mod unwind;

pub use cli::run;
