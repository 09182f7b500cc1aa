//! A real crash under each real printer resolves to the lines that the source marks.

use crate::support::{crash_calls, have};
use crate::{built, true_calls};

fn assert_true_lines(flags: &str, command: &str, sign_of_life: &str) {
    let scratch = built(flags);
    let log = scratch.sh(&format!("ulimit -c 0; {{ {command}; }} > crash.log 2>&1 || true; cat crash.log"));
    if !log.contains(sign_of_life) {
        return eprintln!("skipped: `{command}` does not work here: {log}");
    }
    assert_eq!(crash_calls(&scratch.report(&["crash.log"]))[..3], true_calls(), "{log}");
}

#[test]
fn glibc_frames_from_a_handler() {
    assert_true_lines("", "./app trace", "");
    assert_true_lines("-no-pie", "./app trace", "");
}

#[test]
fn adjusted_addresses_with_a_map() {
    assert_true_lines("", "./app maps", "");
}

#[test]
fn ucx() {
    assert_true_lines("", "LD_PRELOAD=libucs.so.0 ./app", "backtrace");
}

#[test]
fn gdb() {
    if have("gdb") {
        assert_true_lines(
            "",
            "gdb -nx -batch -ex run -ex bt -ex 'thread apply all bt' -ex 'info proc mappings' ./app",
            "#1",
        );
    }
}

#[test]
fn lldb() {
    if have("lldb") {
        assert_true_lines("", "lldb -b -o run -k bt -k quit ./app", "frame #1");
    }
}

#[test]
fn valgrind() {
    if have("valgrind") {
        assert_true_lines("", "valgrind ./app", "Process terminating");
    }
}

#[test]
fn sanitizers_without_their_symbolizer() {
    for sanitizer in ["address", "thread"] {
        let build = format!("cc -g -O1 -fsanitize={sanitizer} \"$PROGRAMS/printers.c\" -o app");
        assert_true_lines(
            "",
            &format!("{build} && ASAN_OPTIONS=symbolize=0 TSAN_OPTIONS=symbolize=0 timeout 20 ./app"),
            "#1",
        );
    }
}
