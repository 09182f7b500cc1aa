//! faultmap in the place of addr2line and llvm-symbolizer, and the debug data behind them: the cache and debuginfod.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod cache;
mod clients;
mod debuginfod;
mod stand_ins;

use support::Scratch;

/// The sources that the symbols crate tests itself with.
const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/symbols/tests/programs");

/// A folder with `lib.so`, built by `compiler` with its flags from one of the [`SOURCES`], and with `addresses`.
fn library(compiler: &str, source: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.sh(&format!("cp '{SOURCES}/{source}' .; {compiler} -g -fPIC -shared -Wl,--build-id {source} -o lib.so"));
    list_addresses(&scratch);
    scratch
}

/// Writes the first addresses of each function in `lib.so`, one to a line.
fn list_addresses(scratch: &Scratch) {
    let binary = faultmap_symbols::Binary::open(&scratch.path("lib.so"), &Default::default()).unwrap();
    let text = binary.section_range(".text").unwrap();
    let is_early = |&address: &u64| {
        binary.symbol_at(faultmap_symbols::ElfAddress(address)).is_some_and(|symbol| address - symbol.address.0 < 100)
    };
    let addresses = (text.start.0..text.end.0).filter(is_early);
    scratch.write("addresses", addresses.map(|address| format!("{address:#x}\n")).collect::<String>());
}
