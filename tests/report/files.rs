//! Finding each module's file, and never using the wrong one.

use serde_json::Value;

use crate::support::{Scratch, crash_calls, have, items, stacks};
use crate::{CC, built, demo, ledger_calls};

fn status<'a>(report: &'a Value, name: &str) -> &'a str {
    let modules = items(&report["processes"][0]["modules"]);
    modules.iter().find(|module| module["path"].as_str().unwrap().ends_with(name)).unwrap()["status"].as_str().unwrap()
}

fn resolves_with(flags: &str) {
    let scratch = built(flags);
    for printing in ["trace", "trace+maps"] {
        scratch.sh(&format!("! ./deaths library {printing} 2>crash.log"));
        let report = scratch.report(&["crash.log"]);
        assert_eq!(crash_calls(&report)[..5], ledger_calls(), "{flags} {printing}");
        assert_eq!(status(&report, "libledger.so"), "verified");
    }
}

#[test]
fn a_backtrace_resolves_to_the_true_lines() {
    resolves_with("");
}

#[test]
fn a_fixed_program_has_no_bias() {
    resolves_with("-no-pie");
}

#[test]
fn other_linkers_layouts_give_the_same_lines() {
    for (linker, flag) in
        [("ld.gold", "-fuse-ld=gold"), ("ld.lld", "-fuse-ld=lld"), ("ld", "-Wl,-z,max-page-size=0x200000")]
    {
        if have(linker) {
            resolves_with(flag);
        }
    }
}

#[test]
fn moved_files_are_found_by_each_flag_and_beside_the_log() {
    let scratch = built("");
    scratch.sh("! ./deaths library trace+maps 2>crash.log; mkdir -p root$PWD logs; mv deaths libledger.so root$PWD; mv crash.log logs");
    let text = scratch.faultmap(&["report", "logs/crash.log"]);
    assert!(text.contains("Not on this machine: libledger.so") && text.contains("--lib-dir"), "{text}");
    for flag in ["--sysroot", "--lib-dir"] {
        assert_eq!(crash_calls(&scratch.report(&[flag, "root", "logs/crash.log"]))[..5], ledger_calls(), "{flag}");
    }
    scratch.sh("mv root$PWD/* logs");
    assert_eq!(crash_calls(&scratch.report(&["logs/crash.log"]))[..5], ledger_calls());
}

#[test]
fn another_build_gives_nothing_and_the_right_one_is_preferred() {
    let scratch = built("");
    for printing in ["trace", "trace+maps"] {
        scratch.sh(&format!("! ./deaths library {printing} 2>{printing}.log"));
    }
    scratch.sh(&format!(
        "mkdir old; mv libledger.so old; {CC} -DOTHER_BUILD -shared -fPIC $PROGRAMS/ledger.c -o libledger.so"
    ));
    for log in ["trace.log", "trace+maps.log"] {
        let report = scratch.report(&[log]);
        assert_eq!(status(&report, "libledger.so"), "mismatch");
        assert!(!format!("{:?}", stacks(&report)).contains("impostor"));
        assert!(scratch.faultmap(&["report", log]).contains("is not the libledger.so that ran"));
        assert_eq!(crash_calls(&scratch.report(&["--lib-dir", "old", log]))[..5], ledger_calls());
    }
}

#[test]
fn a_file_written_after_the_log_is_not_called_verified() {
    let scratch = built("");
    scratch.sh("! ./deaths library trace 2>crash.log; touch -d '1 hour ago' crash.log");
    assert_eq!(status(&scratch.report(&["crash.log"]), "libledger.so"), "unverified");
    assert!(scratch.faultmap(&["report", "crash.log"]).contains("ledger.c:12 [unverified]"));
}

#[test]
fn a_map_in_its_own_file_joins_only_the_stacks_that_fit_it() {
    let scratch = built("");
    scratch.sh("! ./deaths library trace+maps 2>all; grep '0x' all >trace; grep -v '0x' all >maps; grep -o '0x[0-9a-f]*]' trace | tr -d ] | tail -n +3 >bare");
    assert_eq!(crash_calls(&scratch.report(&["trace", "maps"]))[..5], ledger_calls());
    assert_eq!(items(&scratch.report(&["trace", "maps"])["processes"]).len(), 1);
    assert_eq!(
        crate::support::calls(items(&stacks(&scratch.report(&["bare", "maps"]))[0]["frames"]))[..5],
        ledger_calls()
    );

    let other = scratch.report(&[&demo("job.log"), "maps"]);
    assert!(
        items(&other["processes"])
            .iter()
            .all(|process| items(&process["mappings"]).is_empty() || items(&process["threads"]).is_empty())
    );
    assert!(other["warnings"].to_string().contains("fits none"));
}

#[test]
fn frames_without_a_module_are_placed_in_the_program_that_is_given() {
    let scratch = built("-no-pie");
    let script = r#"! ./deaths library trace 2>all; grep deaths all | tail -n +2 | grep -o '0x[0-9a-f]*]' | tr -d ] >callers
        { echo '*** SIGSEGV (@0x10) received by PID 7 (TID 0x7f0000000000) from PID 16; stack trace: ***'
          printf '    @ %s (unknown)\n' 0x7f1234567050 0x7f1234000123 $(cat callers); } >glog; mkdir far; mv deaths far"#;
    scratch.sh(script);
    assert!(crash_calls(&scratch.report(&["glog"])).iter().all(|(name, _)| name.is_empty()));
    assert_eq!(crash_calls(&scratch.report(&["glog", "--exe", "far/deaths"]))[1..3], ledger_calls()[3..]);
}

#[test]
fn the_demo_shows_source_lines_from_its_log_and_its_core() {
    let wanted = [("west_of", 5), ("relax", 11), ("stencil_step", 19), ("simulate", 11), ("main", 22)]
        .map(|(name, line)| (name.to_owned(), line));
    for input in ["job.log", "core.zst"] {
        assert_eq!(crash_calls(&Scratch::new().report(&[&demo(input)]))[..5], wanted, "{input}");
    }
}
