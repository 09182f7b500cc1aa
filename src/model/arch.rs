//! The processors whose cores and processes are read, and their registers.

use super::{Address, named_enum};

named_enum! {
    Arch {
        X86_64 = "x86-64",
        I386 = "i386",
        Aarch64 = "aarch64",
        Ppc64le = "ppc64le",
    }
}

/// One processor. Registers are listed by DWARF number; those that DWARF does not number that way follow.
struct Row {
    machine: u16,
    word_size: usize,
    registers: &'static [&'static str],
    pc: usize,
    sp: usize,
}

#[rustfmt::skip]
const X86_64: Row = Row { machine: 62, word_size: 8, pc: 16, sp: 7, registers: &[
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "rip",
    "eflags", "fs_base", "gs_base",
] };
#[rustfmt::skip]
const I386: Row = Row { machine: 3, word_size: 4, pc: 8, sp: 4, registers: &[
    "eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip", "eflags",
] };
#[rustfmt::skip]
const AARCH64: Row = Row { machine: 183, word_size: 8, pc: 32, sp: 31, registers: &[
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
    "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp", "pc", "pstate",
] };
#[rustfmt::skip]
const PPC64LE: Row = Row { machine: 21, word_size: 8, pc: 32, sp: 1, registers: &[
    "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "r16", "r17",
    "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r28", "r29", "r30", "r31", "nip", "lr", "ctr",
] };

impl Arch {
    fn row(self) -> &'static Row {
        match self {
            Self::X86_64 => &X86_64,
            Self::I386 => &I386,
            Self::Aarch64 => &AARCH64,
            Self::Ppc64le => &PPC64LE,
        }
    }

    /// The processor with this ELF `e_machine`.
    pub fn from_machine(machine: u16) -> Option<Self> {
        <Self as super::Named>::ALL.iter().copied().find(|arch| arch.row().machine == machine)
    }

    pub fn word_size(self) -> usize {
        self.row().word_size
    }

    /// A register's place in this list is its slot in [`Registers`].
    pub fn register_names(self) -> &'static [&'static str] {
        self.row().registers
    }

    pub fn pc_slot(self) -> usize {
        self.row().pc
    }

    pub fn sp_slot(self) -> usize {
        self.row().sp
    }
}

const MOST_REGISTERS: usize = 35;

/// A thread's general registers, each known or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registers {
    pub arch: Arch,
    known: u64,
    values: [u64; MOST_REGISTERS],
}

impl Registers {
    pub fn unknown(arch: Arch) -> Self {
        Self { arch, known: 0, values: [0; MOST_REGISTERS] }
    }

    pub fn get(&self, slot: usize) -> Option<u64> {
        self.values.get(slot).copied().filter(|_| self.known >> slot & 1 == 1)
    }

    /// Ignores a slot that does not exist.
    pub fn set(&mut self, slot: usize, value: Option<u64>) {
        if let Some(place) = self.values.get_mut(slot) {
            *place = value.unwrap_or(0);
            self.known = self.known & !(1 << slot) | u64::from(value.is_some()) << slot;
        }
    }

    fn slot_named(&self, name: &str) -> Option<usize> {
        self.arch.register_names().iter().position(|known| *known == name)
    }

    pub fn named(&self, name: &str) -> Option<u64> {
        self.get(self.slot_named(name)?)
    }

    /// Ignores a name that the processor does not have.
    pub fn set_named(&mut self, name: &str, value: u64) {
        if let Some(slot) = self.slot_named(name) {
            self.set(slot, Some(value));
        }
    }

    pub fn pc(&self) -> Option<Address> {
        self.get(self.arch.pc_slot()).map(Address)
    }

    pub fn sp(&self) -> Option<Address> {
        self.get(self.arch.sp_slot()).map(Address)
    }

    /// The known registers, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.arch.register_names().iter().enumerate().filter_map(|(slot, name)| Some((*name, self.get(slot)?)))
    }
}
