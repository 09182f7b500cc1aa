//! faultmap
fn main() {}
