//! Maps go through the log reader. This target differs from `log` in its corpus: maps, smaps, pmap and gdb's listing.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| faultmap::fuzzing::log(bytes));
