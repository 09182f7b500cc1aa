//! faultmap
