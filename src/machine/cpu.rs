//! Each processor's registers and calling convention, as far as unwinding needs them.

use super::instruction::{self, Call, IsTarget};
use crate::model::{Address, Arch};

pub struct Cpu {
    /// Slots in `Registers`. DWARF numbers below `numbered` are their own slots.
    pub numbered: u16,
    pub renumbered: &'static [(u16, usize)],
    pub link_register: Option<usize>,
    pub chain: Chain,
    /// Return addresses may carry a pointer authentication code in their top bits.
    pub signs_pointers: bool,
    /// The call that ends where these bytes end, which is at this address.
    pub call_before: fn(&[u8], Address, IsTarget) -> Option<Call>,
    /// The jumps by which a function's code, which starts at this address, may leave it.
    pub exits: fn(&[u8], Address) -> Vec<Call>,
    /// Where the PLT stub at this address keeps its target, if the code is one and says so plainly.
    pub stub_slot: fn(&[u8], Address) -> Option<Address>,
    pub system_call: &'static [u8],
    /// The registers with a system call's result and its third argument.
    pub result: &'static str,
    pub third_argument: &'static str,
}

/// How frames are linked when no table says.
#[derive(Clone, Copy)]
pub enum Chain {
    /// The register in this slot points to two words: its previous value and the return address.
    FramePointer(usize),
    /// The stack pointer points to its previous value. The return address is two words above that.
    BackChain,
}

const X86_64: Cpu = Cpu {
    numbered: 17,
    renumbered: &[],
    link_register: None,
    chain: Chain::FramePointer(6),
    signs_pointers: false,
    call_before: instruction::x86_call_before::<64>,
    exits: instruction::x86_exits::<64>,
    stub_slot: instruction::x86_stub_slot,
    system_call: b"\x0f\x05",
    result: "rax",
    third_argument: "rdx",
};

const I386: Cpu = Cpu {
    numbered: 9,
    chain: Chain::FramePointer(5),
    call_before: instruction::x86_call_before::<32>,
    exits: instruction::x86_exits::<32>,
    stub_slot: |_, _| None,
    system_call: b"\xcd\x80",
    result: "eax",
    third_argument: "edx",
    ..X86_64
};

const AARCH64: Cpu = Cpu {
    numbered: 32,
    renumbered: &[],
    link_register: Some(30),
    chain: Chain::FramePointer(29),
    signs_pointers: true,
    call_before: instruction::aarch64_call_before,
    exits: instruction::aarch64_exits,
    stub_slot: |_, _| None,
    system_call: b"\x01\0\0\xd4",
    result: "x0",
    third_argument: "x2",
};

const PPC64LE: Cpu = Cpu {
    numbered: 32,
    renumbered: &[(65, 33), (108, 33), (66, 34), (109, 34)],
    link_register: Some(33),
    chain: Chain::BackChain,
    signs_pointers: false,
    call_before: instruction::ppc_call_before,
    // Calls between modules go through stubs that no table sets apart.
    exits: |_, _| vec![Call::Indirect],
    stub_slot: |_, _| None,
    system_call: b"\x02\0\0\x44",
    result: "r3",
    third_argument: "r5",
};

impl Cpu {
    pub fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::X86_64 => &X86_64,
            Arch::I386 => &I386,
            Arch::Aarch64 => &AARCH64,
            Arch::Ppc64le => &PPC64LE,
        }
    }

    /// The slot of the register with this DWARF number; `None` for vector and status registers.
    pub fn slot(&self, number: u16) -> Option<usize> {
        if number < self.numbered {
            return Some(number.into());
        }
        self.renumbered.iter().find(|&&(known, _)| known == number).map(|&(_, slot)| slot)
    }
}
