//! A heap whose bookkeeping was overwritten.

use super::Crash;
use super::crash::quoted;
use crate::analysis::findings::from_phrase;
use crate::model::{Finding, FindingKind, Signal};

const GLIBC: &str = "double free|corrupted double-linked list|corrupted size vs. prev_size|corrupted top size|free(): |malloc(): \
    |realloc(): |munmap_chunk(): |mremap_chunk(): |malloc_consolidate(): |int_mallinfo(): |tcache_thread_shutdown(): \
    |sysmalloc: Assertion|Fatal glibc error: malloc|invalid fastbin entry|Attempt to free invalid pointer";
const SANITIZER: &str = "heap-buffer-overflow|heap-use-after-free|attempting double-free|which was not malloc()-ed";
const INTERNALS: &str = "_int_malloc _int_free* _int_realloc malloc_consolidate unlink_chunk* tcache_get*";

const DETECTOR: &str = "The code that noticed is rarely the culprit: an overrun, a double free or a use after free came earlier. \
    Run under AddressSanitizer or valgrind.";

pub(super) fn rule(crash: &Crash) -> Option<Finding> {
    let finding =
        |is_certain, summary: String, advice| Finding::new(FindingKind::HeapCorruption, is_certain, summary, advice);
    if let Some(message) = crash.said(SANITIZER) {
        let name = SANITIZER
            .split('|')
            .find(|name| message.contains(name))
            .unwrap_or_default()
            .replace("which was not malloc()-ed", "bad free");
        let summary = format!("Heap corruption: the sanitizer caught {name}{}.", crash.place());
        return Some(
            finding(
                true,
                summary,
                "This is the bad access itself. The other stacks show who allocated and freed the block.",
            )
            .because([crash.quote(message)]),
        );
    }
    if let Some(message) = crash.said(GLIBC) {
        let summary = format!(
            "Heap corruption, caused earlier: the allocator noticed {}{}.",
            quoted(complaint(message)),
            crash.place()
        );
        return Some(finding(true, summary, DETECTOR).because([crash.quote(message)]));
    }
    if let Some(frame) = crash.runtime_frame("malloc_printerr") {
        return Some(
            finding(true, format!("Heap corruption: the allocator aborted{}.", crash.place()), DETECTOR)
                .because([frame]),
        );
    }
    let frame = crash.runtime_frame(INTERNALS).filter(|_| crash.took(Signal::SEGV))?;
    let summary = format!("Heap corruption: the allocator faulted on its own lists{}.", crash.place());
    Some(finding(false, summary, DETECTOR).because([frame]).because(crash.signal_evidence()))
}

/// Old glibc wraps it: `*** Error in 'prog': free(): invalid pointer: 0x1c2a010 ***`.
fn complaint(message: &str) -> &str {
    from_phrase(message, GLIBC).split(": 0x").next().unwrap_or(message).trim_end_matches([' ', '*'])
}
