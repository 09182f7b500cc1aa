//! A local buffer that was overrun.

use super::Crash;
use crate::model::{Finding, FindingKind, Signal};

pub(super) fn rule(crash: &Crash) -> Option<Finding> {
    let finding = |is_certain, what: &str, advice| {
        Finding::new(FindingKind::StackSmash, is_certain, format!("Stack smashing: {what}{}.", crash.place()), advice)
    };
    let late = "The function that noticed owns the buffer, but the write came earlier, often in something that it called. \
        AddressSanitizer stops at the write.";
    if let Some(message) = crash.said("stack-buffer-overflow|stack-buffer-underflow") {
        let advice = "This is the bad access itself. Check its index or length against the local array.";
        return Some(
            finding(true, "the sanitizer caught an overrun of a local array", advice).because([crash.quote(message)]),
        );
    }
    let said = crash.said("stack smashing detected").map(|message| crash.quote(message));
    let frame = crash.runtime_frame("__stack_chk_fail* __GI___stack_chk_fail");
    if said.is_some() || frame.is_some() {
        return Some(finding(true, "a local buffer was overrun, as noticed", late).because(said).because(frame));
    }
    let returned_nowhere = crash.took(Signal::SEGV) && crash.has_code("SI_KERNEL") && crash.mnemonic() == Some("ret");
    returned_nowhere
        .then(|| finding(false, "the return address was overwritten", late).because(crash.signal_evidence()))
}
