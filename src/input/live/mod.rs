//! Live processes.
