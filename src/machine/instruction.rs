//! Just enough of each instruction set to tell a return address from any other pointer to code.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use crate::model::{Address, Arch, words_in};

/// The most bytes that a call takes, prefixes aside.
pub const LONGEST_CALL: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Direct(Address),
    Indirect,
}

/// Whether a direct call can go to an address. Bytes that only look like a call mostly point nowhere.
pub type IsTarget<'a> = &'a dyn Fn(Address) -> bool;

fn direct(target: Address, is_target: IsTarget) -> Option<Call> {
    is_target(target).then_some(Call::Direct(target))
}

pub fn x86_call_before<const BITS: u32>(code: &[u8], end: Address, is_target: IsTarget) -> Option<Call> {
    // Instructions cannot be decoded backwards, so each length is tried, the commonest first.
    [5, 2, 6, 3, 7, 4].into_iter().find_map(|length| {
        let bytes = code.get(code.len().checked_sub(length)?..)?;
        let call = Decoder::with_ip(BITS, bytes, end.0.wrapping_sub(length as u64), DecoderOptions::NONE).decode();
        match call.len() == length {
            true if call.is_call_near() => direct(Address(call.near_branch_target()), is_target),
            is_whole => (is_whole && call.is_call_near_indirect()).then_some(Call::Indirect),
        }
    })
}

pub fn x86_exits<const BITS: u32>(code: &[u8], start: Address) -> Vec<Call> {
    let inside = start..start.plus(code.len() as u64);
    let exit = |jump: Instruction| match jump.flow_control() {
        FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
            Some(Address(jump.near_branch_target())).filter(|target| !inside.contains(target)).map(Call::Direct)
        }
        flow => (flow == FlowControl::IndirectBranch).then_some(Call::Indirect),
    };
    Decoder::with_ip(BITS, code, start.0, DecoderOptions::NONE).into_iter().filter_map(exit).collect()
}

/// The slot in the global offset table that the x86-64 PLT stub at `start` jumps through.
pub fn x86_stub_slot(code: &[u8], start: Address) -> Option<Address> {
    let mut instructions = Decoder::with_ip(64, code, start.0, DecoderOptions::NONE).into_iter();
    let jump = instructions.find(|instruction| instruction.mnemonic() != Mnemonic::Endbr64)?;
    (jump.is_jmp_near_indirect() && jump.is_ip_rel_memory_operand()).then(|| Address(jump.ip_rel_memory_address()))
}

/// Whether `code` starts with an x86 integer division.
pub fn x86_divides(arch: Arch, code: &[u8]) -> bool {
    let mnemonic = Decoder::new(arch.word_size() as u32 * 8, code, DecoderOptions::NONE).decode().mnemonic();
    matches!(mnemonic, Mnemonic::Div | Mnemonic::Idiv)
}

fn last_word(code: &[u8]) -> Option<u32> {
    code.last_chunk().copied().map(u32::from_le_bytes)
}

/// The target of the `b` or `bl` at `address`.
fn aarch64_target(word: u32, address: Address) -> Address {
    address.plus(i64::from((word << 6) as i32 >> 4) as u64)
}

pub fn aarch64_call_before(code: &[u8], end: Address, is_target: IsTarget) -> Option<Call> {
    match last_word(code).filter(|_| end.0.is_multiple_of(4))? {
        word if word >> 26 == 0b100101 => direct(aarch64_target(word, Address(end.0.wrapping_sub(4))), is_target),
        // blr, and its forms that authenticate.
        word if word & 0xfeff_f000 == 0xd63f_0000 => Some(Call::Indirect),
        _ => None,
    }
}

pub fn aarch64_exits(code: &[u8], start: Address) -> Vec<Call> {
    let inside = start..start.plus(code.len() as u64);
    let exit = |(word, index): (u64, u64)| match word >> 26 {
        0b000101 => {
            let target = aarch64_target(word as u32, start.plus(index * 4));
            (!inside.contains(&target)).then_some(Call::Direct(target))
        }
        // br, and its forms that authenticate.
        _ => (word & 0xfeff_f000 == 0xd61f_0000).then_some(Call::Indirect),
    };
    words_in(code, 4).zip(0..).filter_map(exit).collect()
}

pub fn ppc_call_before(code: &[u8], end: Address, is_target: IsTarget) -> Option<Call> {
    let word = last_word(code).filter(|word| word & 1 == 1 && end.0.is_multiple_of(4))?;
    match word >> 26 {
        18 => direct(Address(end.0.wrapping_sub(4)).plus(i64::from(((word & !3) << 6) as i32 >> 6) as u64), is_target),
        // bclrl and bcctrl.
        19 if matches!(word >> 1 & 0x3ff, 16 | 528) => Some(Call::Indirect),
        _ => None,
    }
}

/// Whether the start of a function has moved the stack pointer, with `stdu r1` or `stdux r1`.
pub fn ppc_makes_frame(code: &[u8]) -> bool {
    words_in(code, 4).any(|word| word & 0xffff_0003 == 0xf821_0001 || word & 0xffff_07ff == 0x7c21_016a)
}

#[cfg(test)]
mod tests {
    use super::*;

    const END: Address = Address(0x1000);

    // The bytes are GNU as's for the instructions in the comments.
    #[test]
    fn calls_are_told_from_other_instructions() {
        // call .+0x15; call *0x18(%rax); mov %rax,%rdi
        assert_eq!(x86_call_before::<64>(b"\x90\xe8\x10\0\0\0", END, &|_| true), Some(Call::Direct(Address(0x1010))));
        assert_eq!(x86_call_before::<64>(b"\x90\x90\x90\xff\x50\x18", END, &|_| true), Some(Call::Indirect));
        assert_eq!(x86_call_before::<64>(b"\x90\x90\x90\x48\x89\xc7", END, &|_| true), None);
        // bl .-8; blr x1; br x1
        assert_eq!(
            aarch64_call_before(&0x97ff_fffe_u32.to_le_bytes(), END, &|_| true),
            Some(Call::Direct(Address(0xff4)))
        );
        assert_eq!(aarch64_call_before(&0xd63f_0020_u32.to_le_bytes(), END, &|_| true), Some(Call::Indirect));
        assert_eq!(aarch64_call_before(&0xd61f_0020_u32.to_le_bytes(), END, &|_| true), None);
        // bl .-8; bctrl; blr
        assert_eq!(ppc_call_before(&0x4bff_fff9_u32.to_le_bytes(), END, &|_| true), Some(Call::Direct(Address(0xff4))));
        assert_eq!(ppc_call_before(&0x4e80_0421_u32.to_le_bytes(), END, &|_| true), Some(Call::Indirect));
        assert_eq!(ppc_call_before(&0x4e80_0020_u32.to_le_bytes(), END, &|_| true), None);
    }
}
