//! The JSON's contract, and saved reports as inputs.

use serde_json::{Value, json};

use crate::support::{Scratch, items, testdata};
use crate::{built, demo, kinds};

/// The schema lets later releases add keys. Here, each key must be in it.
fn close_objects(schema: &mut Value) {
    if let Some(object) = schema.as_object_mut() {
        object.values_mut().for_each(close_objects);
        if object.contains_key("properties") {
            object.insert("additionalProperties".into(), json!(false));
        }
    }
}

#[test]
fn reports_of_every_kind_of_input_hold_to_the_schema() {
    let mut schema = serde_json::from_str(include_str!("../../docs/report.schema.json")).unwrap();
    close_objects(&mut schema);
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:report", schema).unwrap();
    let index = compiler.compile("urn:report", &mut schemas).unwrap();
    let (scratch, own_pid) = (Scratch::new(), std::process::id().to_string());
    let live = serde_json::from_str(&scratch.faultmap(&["maps", "--format", "json", "--pid", &own_pid])).unwrap();
    let of_folder = |folder| scratch.report(&[testdata(folder).to_str().unwrap()]);
    for report in ["demo", "logs", "maps", "reports"].map(of_folder).into_iter().chain([live]) {
        schemas.validate(&report, index).unwrap_or_else(|error| panic!("{error:#}"));
    }
}

#[test]
fn a_saved_report_gives_the_same_report_with_the_binaries_gone() {
    let scratch = built("");
    let mut inputs =
        vec![demo("job.log"), demo("core.zst"), "crash.log".into(), testdata("logs").to_str().unwrap().into()];
    scratch.sh("! ./deaths library trace+maps 2>crash.log");
    inputs.extend(scratch.dump("./deaths assert").then(|| "dump".into()));
    let all_formats =
        |input: &str| ["json", "text", "html"].map(|format| scratch.faultmap(&["report", "--format", format, input]));
    let before: Vec<_> = inputs.iter().map(|input| all_formats(input)).collect();
    scratch.sh("rm deaths libledger.so");
    for (input, formats) in inputs.iter().zip(before) {
        scratch.write("saved.json", &formats[0]);
        assert!(all_formats("saved.json") == formats, "{input}");
    }
}

/// Whether all that `old` says stands in `new` too.
fn is_kept(old: &Value, new: &Value) -> bool {
    match old {
        Value::Object(keys) => keys.iter().all(|(key, value)| is_kept(value, &new[key])),
        Value::Array(list) => {
            list.len() == items(new).len() && list.iter().zip(items(new)).all(|(old, new)| is_kept(old, new))
        }
        _ => old == new,
    }
}

#[test]
fn a_report_of_the_first_release_opens_whole() {
    let path = testdata("reports/version-1.json");
    let old: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let new = Scratch::new().report(&[path.to_str().unwrap()]);
    assert!(["processes", "groups", "events", "warnings"].iter().all(|key| is_kept(&old[key], &new[key])));
    assert!(kinds(&old).iter().all(|kind| kinds(&new).contains(kind)));
}

#[test]
fn a_summary_opens_with_its_groups_and_findings() {
    let scratch = Scratch::new();
    let summary = scratch.report(&["--summary", &demo("job.log")]);
    assert!(summary.get("processes").is_none());
    scratch.write("summary.json", summary.to_string());
    let again = scratch.report(&["summary.json"]);
    assert_eq!(kinds(&again), kinds(&summary));
    assert!(["count", "ranks", "signature"].iter().all(|key| again["groups"][0][key] == summary["groups"][0][key]));
}

#[test]
fn a_later_version_is_refused_by_name() {
    let output =
        Scratch::new().run(&["report", "-"], br#"{"format":"faultmap","version":2,"processes":{"new":"shape"}}"#);
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && error.contains("version 2") && error.contains("newer faultmap"),
        "{error}"
    );
}
