//! Where each processor's Linux puts things in a core. `PTRACE_GETREGSET` gives the same register block.

use crate::model::{Arch, Registers};

pub struct Abi {
    /// Offsets in `NT_PRSTATUS`.
    pub tid_at: usize,
    pub registers_at: usize,
    /// The words of the register block, up to the last one of use.
    registers: &'static str,
    /// Offsets in `NT_PRPSINFO`. The arguments follow the 16 bytes of the name.
    pub pid_at: usize,
    pub name_at: usize,
    /// The path that the ABI gives the dynamic loader.
    pub loader: &'static str,
}

const X86_64: Abi = Abi {
    tid_at: 32,
    registers_at: 112,
    registers: "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss fs_base gs_base",
    pid_at: 24,
    name_at: 40,
    loader: "/lib64/ld-linux-x86-64.so.2",
};

const I386: Abi = Abi {
    tid_at: 24,
    registers_at: 72,
    registers: "ebx ecx edx esi edi ebp eax ds es fs gs orig_eax eip cs eflags esp",
    pid_at: 12,
    name_at: 28,
    loader: "/lib/ld-linux.so.2",
};

const AARCH64: Abi = Abi {
    registers: "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 x25 x26 x27 \
                x28 x29 x30 sp pc pstate",
    loader: "/lib/ld-linux-aarch64.so.1",
    ..X86_64
};

const PPC64LE: Abi = Abi {
    registers: "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 r13 r14 r15 r16 r17 r18 r19 r20 r21 r22 r23 r24 r25 r26 r27 \
                r28 r29 r30 r31 nip msr orig_r3 ctr lr",
    loader: "/lib64/ld64.so.2",
    ..X86_64
};

impl Abi {
    pub fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::X86_64 => &X86_64,
            Arch::I386 => &I386,
            Arch::Aarch64 => &AARCH64,
            Arch::Ppc64le => &PPC64LE,
        }
    }
}

/// The registers in an `elf_gregset_t`.
pub fn thread_registers(arch: Arch, block: &[u8]) -> Registers {
    Registers::from_block(arch, Abi::of(arch).registers, block)
}
