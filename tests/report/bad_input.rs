//! Surroundings that would hang or litter a careless program.

use crate::support::{FAULTMAP, Scratch, items};
use crate::{SEGV, UNMAPPED, demo, open_mpi};

#[test]
fn a_fifo_or_a_device_named_in_a_map_is_never_opened() {
    let scratch = Scratch::new();
    scratch.sh("mkfifo libpipe.so");
    let fifo = scratch.path("libpipe.so");
    let map = format!(
        "7f0000000000-7f0000001000 r-xp 00000000 08:01 5 {}\n7f0000001000-7f0000002000 r-xp 00000000 00:06 6 /dev/tty\n",
        fifo.display()
    );
    scratch.write("map", map);
    let report = scratch.report(&["--lib-dir", ".", "map", "0x7f0000000010", "0x7f0000001010"]);
    assert_eq!(
        items(&report["processes"][0]["modules"]).iter().map(|module| &module["status"]).collect::<Vec<_>>(),
        ["missing"]
    );
}

#[test]
fn a_folder_with_a_loop_and_a_fifo_is_read_once() {
    let scratch = Scratch::new();
    scratch.sh(&format!("mkdir -p logs/inner; cp {} logs/inner; ln -s .. logs/inner/up; ln -s self logs/self; mkfifo logs/pipe; echo hello >logs/notes", demo("job.log")));
    let report = scratch.report(&["logs", "--lib-dir", "logs"]);
    assert_eq!(report["groups"][0]["count"], 4);
    assert_eq!(report["warnings"][0]["message"], "1 file held nothing recognisable");
}

#[test]
fn a_full_disk_leaves_the_old_report_and_no_draft() {
    let scratch = Scratch::new();
    scratch.write("out/report.json", "old");
    let error =
        scratch.sh(&format!("ulimit -f 1; ! $FAULTMAP report --no-cache {} -o out/report.json 2>&1", demo("job.log")));
    assert!(error.contains("cannot write the report"), "{error}");
    assert_eq!(scratch.sh("ls -A out; cat out/report.json"), "report.json\nold");
    let full = scratch.sh(&format!("! $FAULTMAP report {} 2>&1 >/dev/full", demo("job.log")));
    assert!(full.contains("No space left"), "{full}");
}

#[test]
fn an_interrupt_while_saving_leaves_the_whole_report_or_none() {
    let scratch = Scratch::new();
    let frames = ["/far/libown.so(work+0x14)"; 25];
    scratch.write(
        "job.log",
        (0..1000)
            .map(|pid| open_mpi(&format!("n1:{}", 1000 + pid), SEGV, UNMAPPED, "0x18", &frames))
            .collect::<String>(),
    );
    std::fs::create_dir(scratch.path("out")).unwrap();
    let names =
        || std::fs::read_dir(scratch.path("out")).unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>();
    let mut child = scratch.command(FAULTMAP).args(["report", "job.log", "-o", "out/report.json"]).spawn().unwrap();
    while names().is_empty() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    if child.try_wait().unwrap().is_none() {
        scratch.sh(&format!("kill -INT {}", child.id()));
    }
    child.wait().unwrap();
    for name in names() {
        assert_eq!(name, "report.json");
        assert_eq!(scratch.report(&["--summary", "out/report.json"])["groups"][0]["count"], 1000);
    }
}

#[test]
fn an_endless_saved_report_is_refused_within_bounded_memory() {
    let endless = r#"{ printf '{"format":"faultmap","version":1,"warnings":[{"kind":"limit","message":"'; yes abcdefgh | tr -d '\n'; }"#;
    let error = Scratch::new().sh(&format!("ulimit -v 1000000; {endless} | {{ ! $FAULTMAP report - 2>&1; }}"));
    assert!(error.contains("longer than 64 MiB"), "{error}");
}
