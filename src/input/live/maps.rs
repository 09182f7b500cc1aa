//! `/proc/PID/maps` and `smaps`, exactly as the kernel writes them. A name may hold any bytes.

use std::io;

use crate::model::{Address, FileOffset, Mapping, Perms, Usage, text_of};

/// In order and without overlaps. `file` is `maps` or `smaps`.
pub fn read(tid: u32, file: &str) -> io::Result<Vec<Mapping>> {
    Ok(parse(&std::fs::read(format!("/proc/{tid}/{file}"))?))
}

pub fn parse(text: &[u8]) -> Vec<Mapping> {
    let mut mappings: Vec<Mapping> = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        if line.first().is_some_and(u8::is_ascii_uppercase) {
            mappings.last_mut().and_then(|mapping| add_detail(mapping, line));
        } else if let Some(mapping) = mapping_of(line) {
            // The process runs while its map is read, so a later line may replace earlier ones.
            mappings.truncate(mappings.partition_point(|earlier| earlier.end <= mapping.start));
            mappings.push(mapping);
        }
    }
    mappings
}

fn mapping_of(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut field = || str::from_utf8(fields.next()?).ok();
    let ((start, end), perms, offset, _device, inode) =
        (field()?.split_once('-')?, field()?, field()?, field()?, field()?);
    let mut mapping = Mapping {
        start: Address::parse(start)?,
        end: Address::parse(end)?,
        perms: Perms::parse(perms.as_bytes())?,
        offset: Some(FileOffset(Address::parse(offset)?.0)),
        inode: inode.parse().ok(),
        ..Mapping::default()
    };
    if let Some(name) = fields.next().map(<[u8]>::trim_ascii_start).filter(|name| !name.is_empty()) {
        mapping.set_name(text_of(name));
    }
    Some(mapping)
}

fn add_detail(mapping: &mut Mapping, line: &[u8]) -> Option<()> {
    let (key, value) = str::from_utf8(line).ok()?.split_once(':')?;
    let bytes = || value.strip_suffix(" kB")?.trim_start().parse::<u64>().ok()?.checked_mul(1024);
    let usage = match key {
        // Huge pages are not counted in Rss.
        "Rss" | "Shared_Hugetlb" | "Private_Hugetlb" => Usage { resident: bytes()?, ..Usage::default() },
        "Shared_Dirty" | "Private_Dirty" => Usage { dirty: bytes()?, ..Usage::default() },
        "Swap" => Usage { swapped: bytes()?, ..Usage::default() },
        "VmFlags" => {
            mapping.device_memory = value.split(' ').any(|flag| ["io", "pf", "mm"].contains(&flag));
            return Some(());
        }
        _ => return None,
    };
    *mapping.usage.get_or_insert_default() += usage;
    Some(())
}

/// Copies what only smaps tells onto a newer map, for the mappings that are still there.
pub fn carry_details(from: &[Mapping], to: &mut [Mapping]) {
    for mapping in to {
        let old = from.get(from.partition_point(|old| old.end <= mapping.start));
        if let Some(old) = old.filter(|old| old.start < mapping.end && old.path == mapping.path) {
            mapping.device_memory = old.device_memory;
            // A stack or a heap may have grown, but a mapping that was split would count twice.
            mapping.usage = old.usage.filter(|_| mapping.start <= old.start && old.end <= mapping.end);
        }
    }
}
