//! Compressed inputs.
