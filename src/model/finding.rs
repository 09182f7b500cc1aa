//! What a fault means, and the evidence for it.

use super::named_enum;

named_enum! {
    FindingKind {
        NullDereference = "null-dereference",
        BadCall = "bad-call",
        StackOverflow = "stack-overflow",
        WriteToReadOnly = "write-to-read-only",
        WildPointer = "wild-pointer",
        NonCanonicalPointer = "non-canonical-pointer",
        HeapCorruption = "heap-corruption",
        StackSmash = "stack-smash",
        Assertion = "assertion",
        UncaughtException = "uncaught-exception",
        DivideByZero = "divide-by-zero",
        IllegalInstruction = "illegal-instruction",
        MappedFileBusError = "mapped-file-bus-error",
        SharedMemoryBusError = "shared-memory-bus-error",
        DevicePointerOnHost = "device-pointer-on-host",
        DeviceMappingFault = "device-mapping-fault",
        GpuSideFault = "gpu-side-fault",
        CollectiveTimeout = "collective-timeout",
        PeerDied = "peer-died",
        FirstFailure = "first-failure",
        OutOfMemory = "out-of-memory",
        TimeLimit = "time-limit",
        DivergingStacks = "diverging-stacks",
        MixedRuntimes = "mixed-runtimes",
        OneHost = "one-host",
    }
}

named_enum! {
    Certainty {
        Certain = "certain",
        Likely = "likely",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub certainty: Certainty,
    /// One sentence.
    pub summary: String,
    /// What to try next.
    pub advice: String,
    /// Never empty.
    pub evidence: Vec<Evidence>,
}

/// One fact, and where in the incident it can be seen.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Evidence {
    pub text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frame: Option<usize>,
}
