//! A check in the program that did not hold.

use super::Crash;
use super::crash::quoted;
use crate::analysis::findings::from_phrase;
use crate::model::{Finding, FindingKind};

const FAILED: &str = "Assertion `|Assertion '|Assertion failed|Assertion failure|assertion failed|assertion `|Check failed: \
    |INTERNAL ASSERT FAILED|Fortran runtime error: ";

pub(super) fn rule(crash: &Crash) -> Option<Finding> {
    let advice =
        "The program stopped itself. Find out how the checked value came about: the callers on the stack passed it in.";
    let finding = |summary: String| Finding::new(FindingKind::Assertion, true, summary, advice);
    if let Some(message) = crash.said(FAILED) {
        // The stack tells the place better than the message's own preamble, where there is one.
        let (text, place) = match crash.place() {
            place if place.is_empty() => (message, place),
            place => (from_phrase(message, FAILED), place.replacen(" under ", " in ", 1)),
        };
        return Some(finding(format!("Failed check{place}: {}.", quoted(text))).because([crash.quote(message)]));
    }
    let frame = crash.runtime_frame("__assert_fail* __GI___assert_fail __assert_perror_fail")?;
    Some(finding(format!("Failed assertion{}.", crash.place())).because([frame]))
}
