//! Registers and memory in, frames out.
