//! Call frame information: for an address, the rules that recover the caller's registers.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use gimli::{BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, UnwindSection, Vendor};

use crate::ElfAddress;
use crate::elf::{Elf, Reader};
use crate::error::Problems;
use crate::range_map::RangeMap;

/// How to get from one frame to its caller's. Registers have their DWARF numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnwindRow {
    /// All the code that the table entry covers: a function, or its cold part.
    pub function: Range<ElfAddress>,
    /// The canonical frame address: the stack pointer before the call.
    pub cfa: CfaRule,
    /// The registers that the table mentions. The ABI decides about the others.
    pub registers: Vec<(u16, RegisterRule)>,
    /// The register whose rule gives the return address.
    pub return_address_register: u16,
    /// The "caller" was interrupted by a signal, so its address is exact.
    pub is_signal_frame: bool,
    /// On aarch64, the return address carries a pointer authentication code.
    pub return_address_signed: bool,
}

/// How to compute the canonical frame address (CFA).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CfaRule {
    /// The sum of a register and a constant.
    Register {
        /// The register.
        register: u16,
        /// The constant.
        offset: i64,
    },
    /// The value of this DWARF expression.
    Expression(Box<[u8]>),
}

/// Where the caller's value of a register is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RegisterRule {
    /// The table says that it is lost. For the return address, this is the outermost frame.
    Undefined,
    /// It has not changed.
    SameValue,
    /// In memory, at the CFA plus this.
    Offset(i64),
    /// It is the CFA plus this.
    ValOffset(i64),
    /// In this other register.
    Register(u16),
    /// In memory, at the value of this DWARF expression, which starts with the CFA on its stack.
    Expression(Box<[u8]>),
    /// It is the value of this DWARF expression, which starts with the CFA on its stack.
    ValExpression(Box<[u8]>),
}

/// One `.eh_frame` or `.debug_frame` section.
pub(crate) struct FrameTable {
    bytes: Bytes,
    /// Where `.eh_frame` is loaded; `None` for `.debug_frame`.
    address: Option<u64>,
    bases: BaseAddresses,
    /// The offset of the entry for each address. Built only when the linker's index is absent or unusable.
    index: OnceLock<RangeMap<usize>>,
}

impl FrameTable {
    pub fn eh_frame(elf: &Elf) -> Option<Self> {
        let start = |name| elf.section(name).map(|section| section.addresses.start);
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(elf.headers.eh_frame_hdr.unwrap_or(0))
            .set_text(start(".text").unwrap_or(0))
            .set_got(start(".got").unwrap_or(0));
        let (address, bytes) = match start(".eh_frame").zip(elf.stored_named(".eh_frame")) {
            Some(section) => section,
            None => {
                let address = linker_index(elf, &bases)?.eh_frame_ptr().direct().ok()?;
                (address, elf.contents.bytes.slice_ref(elf.bytes_at(address)?))
            }
        };
        Some(Self { bytes, address: Some(address), bases: bases.set_eh_frame(address), index: OnceLock::new() })
    }

    pub fn debug_frame(elf: &Elf, problems: &Problems) -> Option<Self> {
        let bytes = elf.debug_section("frame")?.inflate();
        let bytes =
            bytes.map_err(|cause| problems.add(format!("{}: .debug_frame {cause}", elf.path.display()))).ok()?;
        Some(Self { bytes, address: None, bases: BaseAddresses::default(), index: OnceLock::new() })
    }

    pub fn row(&self, elf: &Elf, address: u64) -> Option<UnwindRow> {
        let vendor = if elf.headers.machine == object::elf::EM_AARCH64.0 { Vendor::AArch64 } else { Vendor::Default };
        let Some(section_address) = self.address else {
            let mut section = DebugFrame::from(elf.reader(&self.bytes));
            section.set_address_size(elf.address_size());
            section.set_vendor(vendor);
            return self.row_of_entry(&section, self.own_index(elf, &section).get(address)?, address);
        };
        let mut section = EhFrame::from(elf.reader(&self.bytes));
        section.set_address_size(elf.address_size());
        section.set_vendor(vendor);
        let by_linker = linker_index(elf, &self.bases).and_then(|index| {
            let entry = index.table()?.lookup(address, &self.bases).ok()?.direct().ok()?;
            usize::try_from(entry.checked_sub(section_address)?).ok().filter(|&offset| offset < self.bytes.len())
        });
        self.row_of_entry(&section, by_linker.or_else(|| self.own_index(elf, &section).get(address))?, address)
    }

    fn own_index<'a, S: UnwindSection<Reader<'a>>>(&self, elf: &Elf, section: &S) -> &RangeMap<usize> {
        self.index.get_or_init(|| {
            let first_code = elf.code_span().start.max(1);
            let mut ranges = Vec::new();
            let mut entries = section.entries(&self.bases);
            while let Ok(Some(entry)) = entries.next() {
                if let CieOrFde::Fde(partial) = entry
                    && let Ok(entry) = partial.parse(S::cie_from_offset)
                    && entry.initial_address() >= first_code
                {
                    ranges.push((entry.initial_address()..entry.end_address(), entry.offset()));
                }
            }
            RangeMap::new(ranges)
        })
    }

    fn row_of_entry<'a, S>(&self, section: &S, offset: usize, address: u64) -> Option<UnwindRow>
    where
        S: UnwindSection<Reader<'a>>,
    {
        let entry = section.fde_from_offset(&self.bases, offset.into(), S::cie_from_offset).ok()?;
        if !entry.contains(address) {
            return None;
        }
        let mut context = gimli::UnwindContext::new();
        let row = entry.unwind_info_for_address(section, &self.bases, &mut context, address).ok()?;
        let code = |expression: &gimli::UnwindExpression<usize>| Some(expression.get(section).ok()?.0.slice().into());
        let mut registers = Vec::new();
        let mut return_address_signed = false;
        for (register, rule) in row.registers() {
            let rule = match rule {
                gimli::RegisterRule::Undefined | gimli::RegisterRule::Architectural => RegisterRule::Undefined,
                gimli::RegisterRule::SameValue => RegisterRule::SameValue,
                gimli::RegisterRule::Offset(offset) => RegisterRule::Offset(*offset),
                gimli::RegisterRule::ValOffset(offset) => RegisterRule::ValOffset(*offset),
                gimli::RegisterRule::Register(other) => RegisterRule::Register(other.0),
                gimli::RegisterRule::Expression(expression) => RegisterRule::Expression(code(expression)?),
                gimli::RegisterRule::ValExpression(expression) => RegisterRule::ValExpression(code(expression)?),
                gimli::RegisterRule::Constant(state) => {
                    return_address_signed |= *register == gimli::AArch64::RA_SIGN_STATE && state & 1 != 0;
                    continue;
                }
            };
            registers.push((register.0, rule));
        }
        Some(UnwindRow {
            function: ElfAddress(entry.initial_address())..ElfAddress(entry.end_address()),
            cfa: match row.cfa() {
                &gimli::CfaRule::RegisterAndOffset { register, offset } => {
                    CfaRule::Register { register: register.0, offset }
                }
                gimli::CfaRule::Expression(expression) => CfaRule::Expression(code(expression)?),
            },
            registers,
            return_address_register: entry.cie().return_address_register().0,
            is_signal_frame: entry.is_signal_trampoline(),
            return_address_signed,
        })
    }
}

/// `.eh_frame_hdr`, which a static program usually lacks.
fn linker_index<'a>(elf: &'a Elf, bases: &BaseAddresses) -> Option<gimli::ParsedEhFrameHdr<Reader<'a>>> {
    let bytes = elf.bytes_at(elf.headers.eh_frame_hdr?)?;
    // The fourth byte encodes the table. Linkers write only this form, and its count must fit the bytes at hand.
    let is_sane = |count: u32| count as usize <= bytes.len() / 8;
    let has_table = bytes.get(2..4)? == [0x03, 0x3b];
    let count = gimli::Reader::read_u32(&mut elf.reader(bytes.get(8..).unwrap_or_default()));
    if bytes.get(3) != Some(&gimli::DW_EH_PE_omit.0) && !(has_table && count.is_ok_and(is_sane)) {
        return None;
    }
    EhFrameHdr::from(elf.reader(bytes)).parse(bases, elf.address_size()).ok()
}
