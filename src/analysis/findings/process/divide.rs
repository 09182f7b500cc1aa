//! Division by zero.

use super::Crash;
use crate::model::{Finding, FindingKind, Signal};

pub(super) fn rule(crash: &Crash) -> Option<Finding> {
    let integer = "Check the divisor, or the right side of a modulo. (The most negative integer divided by -1 faults the same way.)";
    let float = "Floating-point traps are on. Check the divisor: it is exactly zero.";
    let said = crash.said("integer divide by zero|floating divide by zero");
    let (kind, advice) = if crash.has_code("FPE_FLTDIV") || said.is_some_and(|message| message.contains("floating")) {
        ("Floating-point", float)
    } else if crash.has_code("FPE_INTDIV")
        || said.is_some()
        || crash.took(Signal::FPE) && matches!(crash.mnemonic(), Some("div" | "idiv"))
    {
        ("Integer", integer)
    } else {
        return None;
    };
    let finding =
        Finding::new(FindingKind::DivideByZero, true, format!("{kind} division by zero{}.", crash.place()), advice);
    Some(finding.because(crash.signal_evidence()).because(said.map(|message| crash.quote(message))))
}
