//! The frame that the kernel pushes for a signal handler: the interrupted registers, and hints at the cause.
//!
//! A handler returns to a trampoline, whose code tells which layout lies at the stack pointer. Several trampolines
//! have no unwind tables, so they are known by their bytes.

use crate::model::{Access, Address, Arch, Memory, Registers, Signal, SignalInfo, word_in};

pub const LONGEST_TRAMPOLINE: usize = 12;

/// Offsets count from the stack pointer in the trampoline.
pub struct Trampoline {
    arch: Arch,
    code: &'static [u8],
    block_at: u64,
    /// The words of the saved context. `fault` is the last address that the thread faulted on.
    block: &'static str,
    /// Where the `siginfo_t` may be.
    siginfo_at: &'static [u64],
    /// Where the signal's number is, whatever kind of handler it has.
    number_at: Option<u64>,
}

const X86_64: Trampoline = Trampoline {
    arch: Arch::X86_64,
    code: b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05",
    block_at: 40,
    block: "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip eflags segments err trapno oldmask fault \
            fpstate",
    siginfo_at: &[304],
    number_at: None,
};

const I386: Trampoline = Trampoline {
    arch: Arch::I386,
    code: b"\xb8\xad\0\0\0\xcd\x80",
    block_at: 160,
    block: "gs fs es ds edi esi ebp _ ebx edx ecx eax trapno err eip cs eflags esp ss fpstate oldmask fault",
    siginfo_at: &[12],
    // The handler's argument, which it may overwrite.
    number_at: None,
};

const PPC64LE: Trampoline = Trampoline {
    arch: Arch::Ppc64le,
    code: b"\x80\0\x21\x38\xac\0\0\x38\x02\0\0\x44",
    block_at: 360,
    block: "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 r16 r17 r18 r19 r20 r21 r22 r23 r24 r25 r26 r27 r28 r29 \
            r30 r31 nip msr orig_r3 ctr lr xer ccr softe vector fault dsisr",
    // With and without room for transactional memory.
    siginfo_at: &[3576, 1880],
    number_at: Some(328),
};

static TRAMPOLINES: [Trampoline; 7] = [
    X86_64,
    Trampoline { code: b"\xb8\x0f\0\0\0\x0f\x05", ..X86_64 },
    I386,
    // For a handler without SA_SIGINFO.
    Trampoline { code: b"\x58\xb8\x77\0\0\0\xcd\x80", block_at: 4, siginfo_at: &[], ..I386 },
    Trampoline {
        arch: Arch::Aarch64,
        code: b"\x68\x11\x80\xd2\x01\0\0\xd4",
        block_at: 304,
        block: "fault x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 \
                x27 x28 x29 x30 sp pc pstate",
        siginfo_at: &[0],
        number_at: None,
    },
    PPC64LE,
    // qemu-user's.
    Trampoline {
        code: b"\xac\0\0\x38\x02\0\0\x44",
        block_at: 376,
        siginfo_at: &[1896],
        number_at: Some(344),
        ..PPC64LE
    },
];

/// aarch64's list of (magic, size) records, among which is the exception syndrome.
const RECORDS_AT: u64 = 592;
const ESR_MAGIC: u64 = 0x4553_5201;

impl Trampoline {
    /// The trampoline that `code` starts with.
    pub fn starting(arch: Arch, code: &[u8]) -> Option<&'static Self> {
        Self::all(arch).find(|trampoline| code.starts_with(trampoline.code))
    }

    pub fn all(arch: Arch) -> impl Iterator<Item = &'static Self> {
        TRAMPOLINES.iter().filter(move |trampoline| trampoline.arch == arch)
    }

    /// Where a register is saved.
    pub fn offset_of(&self, name: &str) -> Option<u64> {
        let index = self.block.split(' ').position(|known| known == name)?;
        Some(self.block_at + (index * self.arch.word_size()) as u64)
    }
}

pub struct SignalFrame {
    pub registers: Registers,
    layout: &'static Trampoline,
    sp: Address,
    block: Vec<u8>,
}

impl SignalFrame {
    pub fn read(layout: &'static Trampoline, sp: Address, memory: &dyn Memory) -> Option<Self> {
        let size = layout.block.split(' ').count() * layout.arch.word_size();
        let block = Some(memory.bytes(sp.plus(layout.block_at), size)).filter(|block| block.len() == size)?;
        Some(Self { registers: Registers::from_block(layout.arch, layout.block, &block), layout, sp, block })
    }

    /// The x86-64 frame at `sp`, if the words that the kernel always sets are as it sets them.
    /// Its trampoline is in the C library, so without that file only the frame's shape gives it away.
    pub fn recognise(arch: Arch, sp: Address, memory: &dyn Memory) -> Option<Self> {
        const USER_CODE_SEGMENT: u64 = 0x33;
        if arch != Arch::X86_64 || !sp.0.is_multiple_of(16) {
            return None;
        }
        let frame = Self::read(&TRAMPOLINES[0], sp, memory)?;
        let (flags, link, fpstate) = (memory.word(sp, 8)?, memory.word(sp.plus(8), 8)?, frame.saved("fpstate")?);
        let is_sound = flags < 8 && link == 0 && frame.saved("segments")? & 0xffff == USER_CODE_SEGMENT;
        (is_sound && fpstate.is_multiple_of(64) && (400..1024).contains(&fpstate.wrapping_sub(sp.0))).then_some(frame)
    }

    pub fn saved(&self, name: &str) -> Option<u64> {
        word_in(
            &self.block,
            (self.layout.offset_of(name)? - self.layout.block_at) as usize,
            self.layout.arch.word_size(),
        )
    }

    /// The signal's number, where the kernel always records it.
    pub fn number(&self, memory: &dyn Memory) -> Option<Signal> {
        Signal::from_number(memory.word(self.sp.plus(self.layout.number_at?), 4)?)
    }

    /// What lies where the `siginfo_t` would be. Unless the handler asked for one, these may be stale bytes.
    pub fn siginfos(&self, memory: &dyn Memory) -> impl Iterator<Item = SignalInfo> {
        self.layout.siginfo_at.iter().filter_map(|&offset| {
            let bytes = memory.bytes(self.sp.plus(offset), 24);
            let has_no_errno = word_in(&bytes, 4, 4)? == 0;
            SignalInfo::from_siginfo(self.layout.arch, &bytes).filter(|_| has_no_errno)
        })
    }

    /// What the last page fault did, by the processor's own error code.
    pub fn access(&self, memory: &dyn Memory) -> Option<Access> {
        let by_flags = |fetches, writes| match (fetches, writes) {
            (true, _) => Access::Execute,
            (_, true) => Access::Write,
            _ => Access::Read,
        };
        match self.layout.arch {
            Arch::X86_64 | Arch::I386 => {
                let error = self.saved("err").filter(|error| error & 4 != 0)?;
                Some(by_flags(error & 0x10 != 0, error & 2 != 0))
            }
            Arch::Aarch64 => {
                let syndrome = self.syndrome(memory)?;
                let class = syndrome >> 26 & 0x3f;
                matches!(class, 0x20 | 0x24).then(|| by_flags(class == 0x20, syndrome & 0x40 != 0))
            }
            Arch::Ppc64le => {
                let (vector, status) = (self.saved("vector")? & 0xfff0, self.saved("dsisr")?);
                matches!(vector, 0x300 | 0x400).then(|| by_flags(vector == 0x400, status & 1 << 25 != 0))
            }
        }
    }

    fn syndrome(&self, memory: &dyn Memory) -> Option<u64> {
        let records = memory.bytes(self.sp.plus(RECORDS_AT), 4096);
        let mut at = 0;
        while word_in(&records, at, 4)? != ESR_MAGIC {
            at += word_in(&records, at + 4, 4).filter(|&size| size > 0)? as usize;
        }
        word_in(&records, at + 8, 8)
    }
}
