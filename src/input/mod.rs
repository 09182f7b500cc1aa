//! Turns whatever the user holds into a `Capture`.

pub mod compressed;
pub mod core;
pub mod live;
pub mod log;
pub mod maps;
