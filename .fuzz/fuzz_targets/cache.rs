//! The input is a list of changes to a real cache entry. None may change an answer.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use faultmap_symbols::{Binary, Cache, ElfAddress, Options};

const LIBRARY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../testdata/demo/libstencil.so");

fn answers(cache: bool) -> String {
    let mut options = Options::default();
    options.cache = cache;
    let addresses: Vec<ElfAddress> = (0x1100..0x11a0).step_by(8).map(ElfAddress).collect();
    format!("{:?}", Binary::open(Path::new(LIBRARY), &options).expect("the demo library").locate_all(&addresses))
}

/// The entry that scripts/fuzz has warmed, its bytes, and the answers without it.
static WHOLE: LazyLock<(PathBuf, Vec<u8>, String)> = LazyLock::new(|| {
    let entries = Cache::of_user().expect("a cache folder").entries().expect("a readable cache");
    let path = entries.into_iter().find(|entry| entry.is_index).expect("a warmed index").path;
    (path.clone(), std::fs::read(path).expect("a readable entry"), answers(false))
});

libfuzzer_sys::fuzz_target!(|changes: &[u8]| {
    let (path, whole, wanted) = &*WHOLE;
    let mut bytes = whole.clone();
    for &[action, low, high, value] in changes.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % (bytes.len() + 1);
        match (action % 16, bytes.get_mut(at)) {
            (0, _) => bytes.truncate(at),
            (1, _) | (_, None) => bytes.insert(at, value),
            (_, Some(byte)) => *byte = value,
        }
    }
    std::fs::write(path, bytes).expect("a writable entry");
    assert_eq!(&answers(true), wanted);
});
