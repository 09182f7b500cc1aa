//! `maps`, `addr`, `-o` and exit codes.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::Value;

use crate::support::{FAULTMAP, Scratch, testdata};
use crate::{built, demo};

fn cuda_map() -> String {
    testdata("maps/cuda-13.maps").to_str().unwrap().to_owned()
}

#[test]
fn maps_filters_by_class_and_by_name() {
    let text = std::fs::read_to_string(cuda_map()).unwrap();
    let count = |flags: &[&str]| {
        let report = Scratch::new().faultmap(&[&["maps", "--format", "json", &cuda_map()], flags].concat());
        serde_json::from_str::<Value>(&report).unwrap()["processes"][0]["mappings"].as_array().unwrap().len()
    };
    assert_eq!(count(&[]), text.lines().count());
    assert_eq!(count(&["--class", "gpu"]), text.matches("/dev/nvidia").count());
    assert_eq!(count(&["--class", "gpu,heap", "--match", "UVM"]), text.matches("/dev/nvidia-uvm").count());
}

#[test]
fn addr_answers_each_line_before_the_next_is_sent() {
    let scratch = Scratch::new();
    let mut command = scratch.command(FAULTMAP);
    let mut child = command
        .args(["addr", "--in", &cuda_map()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut questions, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    // What cudaMalloc, cudaMallocManaged and cudaMallocHost returned in the process that the map is from.
    let pointers = [
        ("0x7f3dc0000000", "gpu-reserved"),
        ("7F3DBE000000", "/dev/nvidia-uvm"),
        ("at 0x7f3de2800000,", "shared-anonymous"),
    ];
    for (question, answer) in pointers.into_iter().chain([("junk", "??")]) {
        writeln!(questions, "{question}").unwrap();
        assert!(answers.next().unwrap().unwrap().contains(answer), "{question}");
    }
    drop(questions);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_data_address_has_its_variable_s_name() {
    let scratch = built("");
    let start = scratch.sh("nm libledger.so | awk '/ledger_entries/ { print $1 }'");
    let address = format!("{:#x}", u64::from_str_radix(start.trim(), 16).unwrap() + 8);
    let answer = scratch.faultmap(&["addr", "-e", "libledger.so", &address]);
    assert_eq!(answer, format!("{address}  data  libledger.so+{address}  ledger_entries+0x8\n"));
}

#[test]
fn output_goes_by_the_host_s_name_and_never_over_an_input() {
    let scratch = Scratch::new();
    scratch.sh(&format!("cp {} job.log; ln -s job.log alias; $FAULTMAP job.log -o 'out.%h.json'; grep -q '\"version\":1' out.*.json; test ! -e 'out.%h.json'", demo("job.log")));
    for (input, output) in [("job.log", "job.log"), ("job.log", "alias"), (".", "job.log")] {
        assert_eq!(scratch.run(&["report", input, "-o", output], b"").status.code(), Some(1));
    }
    assert_eq!(std::fs::read(scratch.path("job.log")).unwrap(), std::fs::read(demo("job.log")).unwrap());
}

#[test]
fn a_useless_input_gets_one_line_and_the_others_their_report() {
    let scratch = Scratch::new();
    scratch.write("empty", "");
    scratch.write("prose", "step 4 took 0x12 ticks\n");
    for (name, cause) in
        [("empty", "empty"), ("prose", "recognised"), ("absent", "No such file"), ("/dev/zero", "device")]
    {
        let output = scratch.run(&["report", name, &demo("job.log")], b"");
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1)
                && error.lines().count() == 1
                && error.contains(name)
                && error.contains(cause),
            "{error}"
        );
        assert!(String::from_utf8_lossy(&output.stdout).contains("west_of"));
    }
}

#[test]
fn wrong_usage_exits_with_two() {
    for arguments in
        [&["report", "--format", "pdf", "x"][..], &["addr", "0x10"], &["report", "--sysroot", "/absent", "x"]]
    {
        assert_eq!(Scratch::new().run(arguments, b"").status.code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let scratch = Scratch::new();
    let output = scratch.command(FAULTMAP).args(["maps", &cuda_map()]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
}
