//! An exception or a panic that nothing caught.

use super::Crash;
use super::crash::quoted;
use crate::analysis::phrases::short_function;
use crate::model::{Finding, FindingKind, Signal};

pub(super) fn rule(crash: &Crash) -> Option<Finding> {
    let finding = |summary: String, advice| Finding::new(FindingKind::UncaughtException, true, summary, advice);
    let thrower = "The stack shows where it was thrown, or last rethrown. Mend the cause there, or catch it.";
    if let Some(message) =
        crash.said("terminate called after throwing|terminating with uncaught exception|due to uncaught exception")
    {
        let name = message
            .split('\'')
            .nth(1)
            .or_else(|| message.split_once("of type ")?.1.split(": ").next())
            .map(short_function);
        let what = message.split_once("what():").or_else(|| crash.said("what():")?.split_once("what():"));
        let what = what.map(|(_, text)| format!(": {}", quoted(text))).unwrap_or_default();
        let advice = if message.contains("bad_alloc") {
            "An allocation failed: check the size asked for, and the job's memory limit."
        } else {
            thrower
        };
        let summary = format!("Uncaught {}{}{what}.", name.unwrap_or("exception".into()), crash.place());
        return Some(finding(summary, advice).because([crash.quote(message)]));
    }
    if let Some(message) = crash.said("panicked at") {
        let text = &message[message.find("panicked at").unwrap_or(0)..];
        return Some(
            finding(
                format!("Rust panic: {}.", quoted(text)),
                "The message names the line. Its callers are on the stack.",
            )
            .because([crash.quote(message)]),
        );
    }
    let frame =
        crash.runtime_frame("__cxa_throw __cxa_rethrow").filter(|_| crash.process.signal() == Some(Signal::ABRT))?;
    Some(finding(format!("Uncaught C++ exception{}.", crash.place()), thrower).because([frame]))
}
