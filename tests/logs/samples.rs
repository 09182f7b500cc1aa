//! The samples under `testdata/logs` give their model-labelled answers.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Scratch, calls, crash_calls, items, stacks, testdata};

fn word(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn rows_of(table: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(testdata(table)).unwrap();
    text.lines().skip(1).map(|line| line.split('\t').map(str::to_owned).collect()).collect()
}

#[test]
fn each_dialect_gives_its_signal_fault_and_crashing_function() {
    for row in rows_of("logs/dialects/answers.tsv") {
        let report = Scratch::new().report(&[testdata(&format!("logs/dialects/{}.log", row[0])).to_str().unwrap()]);
        let [process] = items(&report["processes"]) else { panic!("{} is not one process", row[0]) };
        let function = Some(crash_calls(&report).remove(0).0).filter(|name| !name.is_empty()).unwrap_or("-".to_owned());
        assert_eq!([row[0].clone(), word(&process["signal"]), word(&process["fault"]["address"]), function], row[..]);
    }
}

#[test]
fn each_statement_gives_its_event() {
    for row in rows_of("logs/statements.tsv") {
        let scratch = Scratch::new();
        scratch.write("job.log", row[5].replace("\\n", "\n"));
        let report = scratch.report(&["job.log"]);
        let [event] = items(&report["events"]) else { panic!("{} is not one event", row[5]) };
        assert_eq!(["kind", "host", "ranks", "pid", "signal"].map(|key| word(&event[key])), row[..5], "{}", row[5]);
    }
}

#[test]
fn each_whole_log_gives_its_stacks_and_addresses() {
    let files = std::fs::read_dir(testdata("logs/cases")).unwrap().map(|entry| entry.unwrap().path());
    for log in files.filter(|path| path.extension().unwrap() == "log") {
        let answers: Value = serde_json::from_slice(&std::fs::read(log.with_extension("json")).unwrap()).unwrap();
        let report = Scratch::new().report(&[log.to_str().unwrap()]);
        let (name, processes, threads) = (log.display(), items(&report["processes"]), stacks(&report));
        let mappings = processes.iter().map(|process| items(&process["mappings"]).len()).sum();
        for (key, count) in [("stacks", threads.len()), ("mappings", mappings)] {
            assert!(answers[key].is_null() || answers[key] == count, "{name}: {count} {key}");
        }
        let faults = processes.iter().map(|process| &process["fault"]["address"]);
        let crashes = threads
            .iter()
            .filter_map(|thread| Some(&thread["frames"][thread["crash_frame"].as_u64()? as usize]["address"]));
        for (key, found) in [("fault_addresses", Vec::from_iter(faults)), ("crash_addresses", Vec::from_iter(crashes))]
        {
            let set = |values: Vec<&Value>| {
                BTreeSet::from_iter(values.into_iter().filter(|value| !value.is_null()).map(word))
            };
            assert!(
                answers[key].is_null() || set(found) == set(items(&answers[key]).iter().collect()),
                "{name}: {key}"
            );
        }
        for chain in items(&answers["chains"]) {
            let holds_chain = |thread: &&Value| {
                let mut frames = items(&thread["frames"]).iter();
                items(chain).iter().all(|address| frames.any(|frame| frame["address"] == *address))
            };
            assert!(threads.iter().any(holds_chain), "{name}: {chain}");
        }
        let functions =
            String::from_iter(threads.iter().flat_map(|thread| calls(items(&thread["frames"]))).map(|call| call.0));
        assert!(
            items(&answers["functions"]).iter().all(|function| functions.contains(&word(function))),
            "{name}: {functions}"
        );
    }
}
