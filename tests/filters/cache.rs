//! The cache changes no answer, whatever state it is in.

use std::fs;
use std::path::PathBuf;

use crate::support::{Scratch, have};
use crate::{SOURCES, list_addresses};

const ASK: &str = "\"$FAULTMAP\" addr2line -afiCe lib.so < addresses";

/// A library with enough compressed DWARF to be worth caching, and the right answers for all its first addresses.
fn large_library() -> (Scratch, String) {
    let scratch = Scratch::new();
    let names: String =
        (0..6000).map(|number| format!("one_of_many_names_that_only_fill_the_debug_data_{number},")).collect();
    scratch.write("filler.c", format!("enum {{ {names} }} filler;"));
    scratch.sh(&format!("cc -g -gz -O2 -fPIC -shared -Wl,--build-id '{SOURCES}/sample.c' filler.c -o lib.so"));
    list_addresses(&scratch);
    scratch.sh("seq 0 3 40000 | xargs printf '%x\\n' >> addresses");
    let answers = scratch.sh(&format!("{ASK} --no-cache"));
    assert!(answers.contains("sample.c:9") && entries(&scratch).is_empty());
    (scratch, answers)
}

fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    let files = fs::read_dir(scratch.path(".cache/faultmap")).into_iter().flatten();
    files.map(|file| file.unwrap().path()).filter(|path| path.is_file()).collect()
}

#[test]
fn answers_are_the_same_as_the_cache_is_filled_warmed_and_cleared() {
    let (scratch, answers) = large_library();
    assert!(scratch.sh(ASK) == answers && scratch.sh(ASK) == answers);
    assert!(scratch.faultmap(&["cache"]).contains("debug sections  lib."));
    scratch.faultmap(&["cache", "clear"]);
    assert!(scratch.faultmap(&["cache"]).contains("0 files"));

    scratch.faultmap(&["cache", "warm", "lib.so"]);
    assert!(scratch.sh(ASK) == answers);
    let listing = scratch.faultmap(&["cache"]);
    assert!(listing.contains("full index") && !listing.contains("sections"), "DWARF was read despite the index");
}

#[test]
fn a_damaged_entry_changes_no_answer() {
    let (scratch, answers) = large_library();
    for fill in [ASK, "\"$FAULTMAP\" cache warm lib.so"] {
        scratch.sh(&format!("\"$FAULTMAP\" cache clear; {fill}"));
        let [entry] = &entries(&scratch)[..] else { panic!("one entry is expected") };
        let whole = fs::read(entry).unwrap();
        let flipped = |from: usize, step: usize| {
            let mut bytes = whole.clone();
            bytes.iter_mut().skip(from).step_by(step).for_each(|byte| *byte ^= 1);
            bytes
        };
        let (half, end) = (whole.len() / 2, whole.len() - 200);
        for damaged in [Vec::new(), whole[..half].to_vec(), flipped(7, usize::MAX), flipped(half, 5), flipped(end, 3)] {
            fs::write(entry, damaged).unwrap();
            assert!(scratch.sh(ASK) == answers);
        }
    }
}

#[test]
fn a_cache_that_cannot_be_written_changes_no_answer() {
    let (scratch, answers) = large_library();
    for obstacle in ["export XDG_CACHE_HOME=$PWD/filler.c", "ulimit -f 1", "export FAULTMAP_CACHE_SIZE=0"] {
        assert!(scratch.sh(&format!("{obstacle}; {ASK} 2>&1")) == answers, "{obstacle}");
        let warming = scratch.sh(&format!("{obstacle}; \"$FAULTMAP\" cache warm lib.so 2>&1 || echo status $?"));
        assert!(warming.ends_with("status 1\n") && entries(&scratch).is_empty(), "{warming}");
    }
}

#[test]
fn many_processes_at_once_leave_one_whole_entry() {
    let (scratch, answers) = large_library();
    scratch.sh(&format!("for rank in $(seq 12); do {ASK} > out.$rank 2>&1 & done; wait"));
    assert!((1..=12).all(|rank| fs::read_to_string(scratch.path(&format!("out.{rank}"))).unwrap() == answers));
    assert_eq!(entries(&scratch).len(), 1);
}

#[test]
fn the_entries_used_longest_ago_make_room() {
    let (scratch, _) = large_library();
    scratch.sh("export FAULTMAP_CACHE_SIZE=1
         for name in a b c d e; do cp lib.so $name.so; \"$FAULTMAP\" addr2line -e $name.so visible; done");
    let entries = entries(&scratch);
    assert!(entries.iter().map(|entry| entry.metadata().unwrap().len()).sum::<u64>() <= 1 << 20);
    let has = |name: &str| entries.iter().any(|entry| entry.file_name().unwrap().to_string_lossy().starts_with(name));
    assert!(has("e.") && !has("a."), "{entries:?}");
}

#[test]
fn debug_data_that_is_installed_later_shows_despite_an_index() {
    if !(have("objcopy") && have("strip")) {
        return;
    }
    let (scratch, answers) = large_library();
    scratch.sh("objcopy --only-keep-debug lib.so lib.debug; strip lib.so; objcopy --add-gnu-debuglink=lib.debug lib.so
         mv lib.debug later; \"$FAULTMAP\" cache warm lib.so");
    assert!(!scratch.sh(ASK).contains("sample.c:9"));
    assert!(scratch.sh(&format!("mv later lib.debug; {ASK}")) == answers);
}
