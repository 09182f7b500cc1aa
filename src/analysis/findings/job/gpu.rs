//! A failure on the GPU itself, as its driver or runtime reports it.

use super::timeline::Job;
use crate::analysis::findings::mentions;
use crate::analysis::phrases::shortened;
use crate::model::{EventKind, Finding, FindingKind};

const KERNEL_BUG: &str =
    "Rerun with CUDA_LAUNCH_BLOCKING=1 (AMD_SERIALIZE_KERNEL=3 on ROCm) or under compute-sanitizer to find the kernel.";
const HARDWARE: &str =
    "This points to the hardware or the driver, not the program: have the node drained and the GPU checked.";
const NO_MEMORY: &str = "Use less GPU memory, and check that no two ranks share a GPU by mistake.";
const SETUP: &str =
    "Check the driver's version, the GPUs that the job can see, and the architectures that the code was built for.";

/// NVIDIA's Xid numbers.
#[rustfmt::skip]
const XIDS: &[(u32, &str, &str)] = &[
    (13, "a kernel raised an exception, such as an access out of range", KERNEL_BUG),
    (31, "a kernel touched an address that is not mapped on the GPU", KERNEL_BUG),
    (32, "a command stream was corrupt", HARDWARE),
    (43, "the GPU stopped a process after its fault", KERNEL_BUG),
    (45, "work was cleaned up after an earlier error or a kill", KERNEL_BUG),
    (48, "a double-bit ECC error", HARDWARE),
    (61, "an internal microcontroller hit a breakpoint", HARDWARE),
    (62, "an internal microcontroller halted", HARDWARE),
    (63, "a failing memory page or row was retired", HARDWARE),
    (64, "a failing memory page or row could not be retired", HARDWARE),
    (74, "an NVLink error", HARDWARE),
    (79, "the GPU has fallen off the bus", HARDWARE),
    (92, "a high rate of single-bit ECC errors", HARDWARE),
    (94, "a contained ECC error", HARDWARE),
    (95, "an uncontained ECC error", HARDWARE),
    (109, "a context switch timed out", HARDWARE),
    (119, "the GPU's system processor did not answer", HARDWARE),
    (120, "the GPU's system processor failed", HARDWARE),
    (140, "an unrecovered ECC error", HARDWARE),
    (154, "the GPU needs a reset or the node a reboot", HARDWARE),
];

/// What a runtime's error text suggests; the first that fits.
const RUNTIME_ERRORS: [(&str, &str); 3] = [
    ("out of memory", NO_MEMORY),
    ("ECC|NVLink", HARDWARE),
    ("no kernel image|driver version|no CUDA-capable|invalid device|initialization error|busy or unavailable", SETUP),
];

fn xid(text: &str) -> Option<u32> {
    let after = text.split_once("Xid")?.1;
    after
        .split_once("): ")
        .map_or(after, |(_, rest)| rest)
        .trim_start_matches([' ', ':'])
        .split([',', ' '])
        .next()?
        .parse()
        .ok()
}

pub(super) fn rule(job: &Job) -> Option<Finding> {
    let mut statements: Vec<_> =
        job.statements(EventKind::GpuError, "CUDA error|HIP error|Memory access fault by GPU").take(64).collect();
    // The driver knows more than the runtime.
    statements.sort_by_key(|(text, _)| xid(text).is_none());
    statements.dedup_by_key(|(text, _)| *text);
    let text = statements.first()?.0;
    let (what, advice) = match xid(text).map(|number| (number, XIDS.iter().find(|(known, _, _)| *known == number))) {
        Some((number, Some((_, meaning, advice)))) => (format!("Xid {number}, {meaning}"), *advice),
        Some((number, None)) => (format!("Xid {number}"), "Look the number up in NVIDIA's Xid catalogue."),
        None => {
            let start = ["CUDA error", "HIP error", "Memory access fault"]
                .iter()
                .find_map(|phrase| text.find(phrase))
                .unwrap_or(0);
            let advice = RUNTIME_ERRORS.iter().find(|(phrases, _)| mentions(text, phrases));
            let first_sentence =
                text[start..].split(" CUDA kernel errors might").next().unwrap_or(text).trim_end_matches('.');
            (shortened(first_sentence, 160).into_owned(), advice.map_or(KERNEL_BUG, |(_, advice)| advice))
        }
    };
    let summary = format!("The GPU failed ({what}); a host stack shows only where that was noticed.");
    Some(
        Finding::new(FindingKind::GpuSideFault, true, summary, advice)
            .because(statements.into_iter().take(4).map(|(_, evidence)| evidence)),
    )
}
