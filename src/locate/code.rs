//! What a file's machine code says about an address.

use faultmap_symbols::{Binary, Segment};

use crate::model::{Arch, ElfAddress};

pub(super) fn code_segment(binary: &Binary, address: ElfAddress) -> Option<&Segment> {
    let holds = |segment: &&Segment| address.0.wrapping_sub(segment.address.0) < segment.memory_size;
    binary.segments().iter().filter(|segment| segment.executable).find(holds)
}

/// Whether the instruction that ends at `address` is a call. `None` without the code, or on an unknown processor.
pub fn follows_call(binary: &Binary, address: ElfAddress) -> Option<bool> {
    let arch = Arch::from_machine(binary.machine())?;
    let Some(segment) = code_segment(binary, ElfAddress(address.0.saturating_sub(1))) else { return Some(false) };
    let length = address.0.saturating_sub(segment.address.0).min(7);
    let before = binary.bytes_at(ElfAddress(address.0 - length))?.get(..length as usize)?;
    let word = before.last_chunk().filter(|_| address.0.is_multiple_of(4)).map(|word| u32::from_le_bytes(*word));
    Some(match arch {
        Arch::X86_64 | Arch::I386 => (0..before.len()).any(|start| match before[start..] {
            [0xe8, a, b, c, d] => {
                let target = address.0.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
                // A call to an absent weak symbol, or one that the loader patches, leads nowhere in the file.
                target == 0
                    || [a, b, c, d] == [0xfc, 0xff, 0xff, 0xff]
                    || code_segment(binary, ElfAddress(target)).is_some()
            }
            [0xff, modrm, ref rest @ ..] => modrm >> 3 & 7 == 2 && rest.len() == operand_length(modrm, rest.first()),
            _ => false,
        }),
        // bl, blr, and blr with pointer authentication
        Arch::Aarch64 => word.is_some_and(|w| w >> 26 == 0b100101 || w & 0xfeff_f000 == 0xd63f_0000),
        // a branch, conditional branch, or branch to a register, with the link bit
        Arch::Ppc64le => word.is_some_and(|w| w & 1 == 1 && matches!(w >> 26, 16 | 18 | 19)),
    })
}

/// The bytes of an x86 operand that follow its ModRM byte.
fn operand_length(modrm: u8, next: Option<&u8>) -> usize {
    let has_index = modrm >> 6 != 3 && modrm & 7 == 4;
    let base = if has_index { next.map_or(0, |index| index & 7) } else { modrm & 7 };
    let displacement = match modrm >> 6 {
        0 if base == 5 => 4,
        1 => 1,
        2 => 4,
        _ => 0,
    };
    usize::from(has_index) + displacement
}

/// Whether a signal handler returns to `address`.
pub fn is_trampoline(binary: &Binary, address: ElfAddress) -> bool {
    const SIGRETURNS: [&[u8]; 4] = [
        b"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05",
        b"\xb8\xad\x00\x00\x00\xcd\x80",
        b"\x58\xb8\x77\x00\x00\x00\xcd\x80",
        b"\x68\x11\x80\xd2\x01\x00\x00\xd4",
    ];
    match binary.bytes_at(address) {
        Some(code) => SIGRETURNS.iter().any(|sigreturn| code.starts_with(sigreturn)),
        None => binary.symbol_at(address).is_some_and(|symbol| symbol.name == "__restore_rt"),
    }
}
