//! Stacks before their names are known: lists of places, each kept once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::locate::FoundId;
use crate::model::{Address, AddressKind, ElfAddress, Family, FoundBy, OffsetBasis, PAGE, PrintedFrame};

/// A frame that is yet to be named.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Site {
    pub module: Option<FoundId>,
    pub offset: Option<(ElfAddress, OffsetBasis)>,
    pub page_offset: Option<u16>,
    pub kind: AddressKind,
    pub found_by: FoundBy,
    pub is_trampoline: bool,
    /// Of other frames in the same nameless module.
    pub family: Option<Family>,
    pub printed: Option<Arc<PrintedFrame>>,
}

impl Site {
    pub fn new(
        address: Option<Address>,
        module: Option<FoundId>,
        offset: Option<(ElfAddress, OffsetBasis)>,
        kind: AddressKind,
        found_by: FoundBy,
    ) -> Self {
        let page_offset = address.filter(|_| offset.is_none()).map(|address| (address.0 % PAGE) as u16);
        Self { module, offset, page_offset, kind, found_by, is_trampoline: false, family: None, printed: None }
    }

    /// The ELF address at which its names are found, if the offset can be trusted that far.
    pub fn lookup(&self) -> Option<ElfAddress> {
        let (offset, OffsetBasis::Elf) = self.offset? else { return None };
        // Nothing calls a trampoline: the handler returns to its first byte.
        Some(match self.kind {
            AddressKind::Adjusted if self.is_trampoline => ElfAddress(offset.0.wrapping_add(1)),
            _ if self.is_trampoline => offset,
            kind => kind.lookup(offset),
        })
    }
}

#[derive(Default)]
pub(super) struct Draft {
    pub sites: Vec<Site>,
    pub crash_frame: Option<usize>,
}

/// Numbers each distinct site and each distinct stack, from zero.
#[derive(Default)]
pub(super) struct Drafts {
    pub sites: FxHashMap<Site, u32>,
    pub stacks: FxHashMap<(Vec<u32>, Option<usize>), u32>,
}

impl Drafts {
    pub fn add(&mut self, draft: Draft) -> u32 {
        let number = |site| {
            let next = self.sites.len() as u32;
            *self.sites.entry(site).or_insert(next)
        };
        let sites = draft.sites.into_iter().map(number).collect();
        let next = self.stacks.len() as u32;
        *self.stacks.entry((sites, draft.crash_frame)).or_insert(next)
    }
}

/// The keys in the order of their numbers.
pub(super) fn in_order<K>(numbered: &FxHashMap<K, u32>) -> Vec<&K> {
    let mut keys: Vec<(&K, &u32)> = numbered.iter().collect();
    keys.sort_unstable_by_key(|(_, number)| **number);
    keys.into_iter().map(|(key, _)| key).collect()
}
