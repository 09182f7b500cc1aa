//! What each processor's code, frames and signal frames look like: one row of a table each.

pub mod cpu;
pub mod instruction;
pub mod signal_frame;
