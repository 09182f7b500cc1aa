//! The full index of one binary: the finished answer for every address, so that a lookup parses nothing.
//!
//! It is built by asking the ordinary lookup at each address where the answer can change, so the two cannot disagree.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::entry::Part;
use crate::{Call, Location, NameSource};

/// A row: its first address as two words, its innermost call, and the source of its names.
const ROW_WORDS: usize = 4;
/// A call: three strings, line, column, discriminator, and the call around it.
const CALL_WORDS: usize = 7;
/// Strings and calls are numbered from 1.
const NONE: u32 = 0;
const SOURCES: [Option<NameSource>; 3] = [None, Some(NameSource::Dwarf), Some(NameSource::Symtab)];

pub(crate) struct Index {
    rows: Part,
    calls: Part,
    /// Where each string starts in `text`, as two words, and where the last ends.
    string_starts: Part,
    text: Part,
    strings_read: Mutex<FxHashMap<u32, Arc<str>>>,
}

impl Index {
    pub(super) fn new(parts: Vec<Part>) -> Option<Self> {
        let [rows, calls, string_starts, text] = parts.try_into().ok()?;
        Some(Self { rows, calls, string_starts, text, strings_read: Mutex::default() })
    }

    /// `None` if the part of the file that holds the answer is damaged.
    pub fn locate(&self, address: u64) -> Option<Location> {
        let row = |index| words::<ROW_WORDS>(&self.rows, index * ROW_WORDS);
        // The first row starts at address 0, so the answer is always in `low..high`.
        let (mut low, mut high) = (0, self.rows.len() / (4 * ROW_WORDS));
        while high - low > 1 {
            let middle = low.midpoint(high);
            let [start_low, start_high, ..] = row(middle)?;
            *(if join(start_low, start_high) <= address { &mut low } else { &mut high }) = middle;
        }
        let [_, _, mut next, source] = row(low)?;
        let mut location = Location { calls: Vec::new(), source: *SOURCES.get(source as usize)? };
        while next != NONE {
            let [function, raw_name, file, line, column, discriminator, outer] =
                words::<CALL_WORDS>(&self.calls, (next as usize - 1).checked_mul(CALL_WORDS)?)?;
            let [line, column, discriminator] = [line, column, discriminator].map(|n| Some(n).filter(|&n| n != NONE));
            let (function, raw_name, file) = (self.string(function)?, self.string(raw_name)?, self.string(file)?);
            location.calls.push(Call { function, raw_name, file, line, column, discriminator });
            // An outer call always has a lower number, which rules out circles.
            next = Some(outer).filter(|&outer| outer < next)?;
        }
        Some(location)
    }

    /// The outer `None` is damage.
    fn string(&self, number: u32) -> Option<Option<Arc<str>>> {
        if number == NONE {
            return Some(None);
        }
        let mut known = self.strings_read.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(string) = known.get(&number) {
            return Some(Some(string.clone()));
        }
        let [a, b, c, d] = words(&self.string_starts, (number as usize - 1).checked_mul(2)?)?;
        let bytes = self.text.get(usize::try_from(join(a, b)).ok()?..usize::try_from(join(c, d)).ok()?)?;
        let string: Arc<str> = str::from_utf8(bytes).ok()?.into();
        known.insert(number, string.clone());
        Some(Some(string))
    }
}

fn words<const N: usize>(part: &Part, first: usize) -> Option<[u32; N]> {
    let start = first.checked_mul(4)?;
    let (words, _) = part.get(start..start.checked_add(4 * N)?)?.as_chunks::<4>();
    Some(std::array::from_fn(|index| u32::from_le_bytes(words[index])))
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[derive(Default)]
pub(crate) struct IndexBuilder {
    rows: Vec<u8>,
    calls: Vec<u8>,
    string_starts: Vec<u8>,
    text: Vec<u8>,
    last_answer: Option<[u32; 2]>,
    call_numbers: FxHashMap<[u32; CALL_WORDS], u32>,
    string_numbers: FxHashMap<Arc<str>, u32>,
    /// Saves hashing a long name again. It keeps the string alive, so that its address is not used for another.
    numbers_by_address: FxHashMap<usize, (u32, Arc<str>)>,
}

impl IndexBuilder {
    /// `location` holds from `address` up to the next that is added. Addresses must rise, starting with 0.
    pub fn add(&mut self, address: u64, location: &Location) {
        let innermost = location.calls.iter().rev().fold(NONE, |outer, call| self.call(call, outer));
        let source = SOURCES.iter().position(|source| *source == location.source).unwrap_or(0);
        let answer = [innermost, source as u32];
        if self.last_answer.replace(answer) != Some(answer) {
            self.rows.extend(address.to_le_bytes());
            self.rows.extend(answer.map(u32::to_le_bytes).as_flattened());
        }
    }

    pub(super) fn finish(mut self) -> [Vec<u8>; 4] {
        self.string_starts.extend((self.text.len() as u64).to_le_bytes());
        [self.rows, self.calls, self.string_starts, self.text]
    }

    fn call(&mut self, call: &Call, outer: u32) -> u32 {
        let [function, raw_name, file] =
            [&call.function, &call.raw_name, &call.file].map(|string| string.as_ref().map_or(NONE, |s| self.string(s)));
        let [line, column, discriminator] = [call.line, call.column, call.discriminator].map(|n| n.unwrap_or(NONE));
        let words = [function, raw_name, file, line, column, discriminator, outer];
        let next = self.call_numbers.len() as u32 + 1;
        *self.call_numbers.entry(words).or_insert_with(|| {
            self.calls.extend(words.map(u32::to_le_bytes).as_flattened());
            next
        })
    }

    fn string(&mut self, string: &Arc<str>) -> u32 {
        let by_content = || {
            let next = self.string_numbers.len() as u32 + 1;
            let number = self.string_numbers.entry(string.clone()).or_insert_with(|| {
                self.string_starts.extend((self.text.len() as u64).to_le_bytes());
                self.text.extend(string.as_bytes());
                next
            });
            (*number, string.clone())
        };
        self.numbers_by_address.entry(string.as_ptr().addr()).or_insert_with(by_content).0
    }
}
