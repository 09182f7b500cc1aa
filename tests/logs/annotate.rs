//! `faultmap annotate`

use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::{FAULTMAP, Scratch, crash_calls};
use crate::{built, true_calls};

fn assert_notes(annotated: &str) {
    for (function, line) in true_calls() {
        let has_note =
            |text: &str| text.contains(&format!("<- {function} at ")) && text.contains(&format!("printers.c:{line}"));
        assert!(annotated.lines().any(has_note), "no note of {function} in {annotated}");
    }
}

#[test]
fn the_log_is_kept_byte_for_byte_and_reads_as_before() {
    let scratch = built("");
    let trace = scratch.sh("./app trace 2>&1 || true").replace('\n', "\r\n");
    let log = [b"\x1b[1mstep \xff\0\n", trace.as_bytes(), b"no newline"].concat();
    let annotated = scratch.run(&["annotate"], &log).stdout;
    assert_notes(&String::from_utf8_lossy(&annotated));
    let notes = regex::bytes::Regex::new("(?-u)  <- [^\r]*").unwrap();
    assert_eq!(notes.replace_all(&annotated, b""), log);
    scratch.write("annotated.log", annotated);
    assert_eq!(crash_calls(&scratch.report(&["annotated.log"]))[..3], true_calls());
}

#[test]
fn a_later_map_counts_in_a_file_and_a_given_one_in_a_pipe() {
    let scratch = built("");
    scratch.sh("./app maps 2> crash.log || true; grep -v '^#' crash.log > maps.txt");
    assert_notes(&scratch.faultmap(&["annotate", "crash.log"]));
    assert_notes(&scratch.sh("grep '^#' crash.log | \"$FAULTMAP\" annotate --in maps.txt"));
}

#[test]
fn a_pipe_shows_an_unfinished_line_and_then_its_note() {
    let scratch = built("");
    let trace = scratch.sh("./app trace 2>&1 || true");
    let mut command = scratch.command(FAULTMAP);
    let mut child = command.arg("annotate").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut seen = Vec::new();
    for line in trace.lines() {
        for part in [line, "\n"] {
            input.write_all(part.as_bytes()).unwrap();
            while !seen.ends_with(part.as_bytes()) {
                assert_eq!(output.by_ref().take(1).read_to_end(&mut seen).unwrap(), 1);
            }
        }
    }
    drop(input);
    assert!(child.wait().unwrap().success());
    assert_notes(&String::from_utf8(seen).unwrap());
}

#[test]
fn a_missing_log_is_named() {
    let output = Scratch::new().run(&["annotate", "absent.log"], b"");
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("absent.log"));
}
