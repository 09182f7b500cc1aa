//! The layout of a cache file: a few byte strings, with a checksum for each block so that only what is read is checked.
//!
//! ```text
//! length of the head: u64 | CRC-32 of the head: u32 | head | parts, end to end
//! head = length of the key: u64 | key | number of parts: u64 | length of each: u64 | CRC-32 of each block: u32
//! ```
//! Numbers are little-endian. Each part starts a new block.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use bytes::{Buf, Bytes};

use crate::mapped::{Contents, open_regular};

const BLOCK: usize = 8 << 10;
/// Marking an entry as used is a write, so it is done no more often than this.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3600);

pub(super) struct Part {
    bytes: Bytes,
    checksums: Bytes,
    is_checked: Vec<AtomicBool>,
}

/// `None` if the file is absent, damaged, or was written for another key.
pub(super) fn read(path: &Path, key: &[u8]) -> Option<Vec<Part>> {
    let (file, metadata) = open_regular(path).ok()?;
    let mut rest = Contents::map(&file, &metadata).ok()?.bytes;
    let number = |bytes: &mut Bytes| usize::try_from(bytes.try_get_u64_le().ok()?).ok();
    let take = |bytes: &mut Bytes, length: usize| (length <= bytes.len()).then(|| bytes.split_to(length));

    let (head_length, checksum) = (number(&mut rest)?, rest.try_get_u32_le().ok()?);
    let mut head = take(&mut rest, head_length).filter(|head| crc32fast::hash(head) == checksum)?;
    let key_length = number(&mut head)?;
    take(&mut head, key_length).filter(|stored| stored == key)?;
    let lengths: Vec<usize> = (0..number(&mut head)?).map(|_| number(&mut head)).collect::<Option<_>>()?;
    let parts = lengths.into_iter().map(|length| {
        let (bytes, blocks) = (take(&mut rest, length)?, length.div_ceil(BLOCK));
        let checksums = take(&mut head, 4 * blocks)?;
        Some(Part { bytes, checksums, is_checked: (0..blocks).map(|_| AtomicBool::new(false)).collect() })
    });
    let parts = parts.collect();

    if metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > TOUCH_INTERVAL)) {
        file.set_modified(SystemTime::now()).ok();
    }
    parts
}

pub(super) fn write(file: &mut impl Write, key: &[u8], parts: &[&[u8]]) -> io::Result<()> {
    let number = |number: usize| (number as u64).to_le_bytes();
    let mut head = [&number(key.len()), key, &number(parts.len())].concat();
    head.extend(parts.iter().flat_map(|part| number(part.len())));
    head.extend(
        parts.iter().flat_map(|part| part.chunks(BLOCK)).flat_map(|block| crc32fast::hash(block).to_le_bytes()),
    );
    file.write_all(&[&number(head.len())[..], &crc32fast::hash(&head).to_le_bytes(), &head].concat())?;
    parts.iter().try_for_each(|part| file.write_all(part))
}

impl Part {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// `None` if the range is out of bounds or damaged.
    pub fn get(&self, range: Range<usize>) -> Option<&[u8]> {
        let bytes = self.bytes.get(range.clone())?;
        (range.start / BLOCK..range.end.div_ceil(BLOCK)).all(|block| self.is_sound(block)).then_some(bytes)
    }

    pub fn whole(&self) -> Option<Bytes> {
        self.get(0..self.len()).map(|_| self.bytes.clone())
    }

    fn is_sound(&self, block: usize) -> bool {
        if !self.is_checked[block].load(Relaxed) {
            let bytes = &self.bytes[block * BLOCK..self.len().min((block + 1) * BLOCK)];
            if crc32fast::hash(bytes).to_le_bytes() != self.checksums[4 * block..][..4] {
                return false;
            }
            self.is_checked[block].store(true, Relaxed);
        }
        true
    }
}
