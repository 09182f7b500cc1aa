//! The table of dialects, compiled once.

use std::sync::LazyLock;

use super::cues::{Cue, CueSet, Cues};
use super::pattern::Pattern;
use crate::input::log::dialects::{DIALECTS, Finding, Rule};

pub static GRAMMAR: LazyLock<Grammar> = LazyLock::new(Grammar::new);

pub struct Grammar {
    /// In the order in which they are tried.
    pub entries: Vec<Entry>,
    pub cues: Cues,
}

/// One pattern of one rule.
pub struct Entry {
    pub pattern: Pattern,
    pub rule: &'static Rule,
    /// The same for all patterns of a rule.
    pub kind: u16,
    /// The pattern is tried only in passages that hold one of these.
    wakers: CueSet,
}

impl Grammar {
    fn new() -> Self {
        let (mut entries, mut cues, mut shared) = (Vec::<Entry>::new(), Vec::new(), Vec::new());
        let mut kind = 0;
        for rules in DIALECTS {
            let (first, mut all) = (entries.len(), CueSet::default());
            for rule in *rules {
                kind += 1;
                for source in rule.patterns {
                    let mut wakers = CueSet::default();
                    let mut wake_on = |cue| [&mut wakers, &mut all].into_iter().for_each(|set| set.insert(cue));
                    match rule.finding {
                        Finding::ByOwnWords => {
                            wake_on(cues.len());
                            cues.push(
                                Cue::within(Pattern::new(source)).unwrap_or_else(|| panic!("no cue in {source}")),
                            );
                        }
                        Finding::ByCues(sources) => sources.iter().for_each(|source| {
                            let known = shared.iter().find(|(known, _)| known == source).map(|&(_, cue)| cue);
                            wake_on(known.unwrap_or_else(|| {
                                shared.push((*source, cues.len()));
                                cues.extend(Cue::whole(source));
                                cues.len() - 1
                            }));
                        }),
                        Finding::NearDialect => {}
                    }
                    entries.push(Entry { pattern: Pattern::new(source), rule, kind, wakers });
                }
            }
            for entry in entries[first..].iter_mut().filter(|entry| entry.rule.finding == Finding::NearDialect) {
                entry.wakers = all.clone();
            }
        }
        Self { entries, cues: Cues::new(cues) }
    }
}

/// The entries that a passage's cues have woken, by the first byte of their matches.
pub struct Awake {
    pub cues: CueSet,
    entries: Vec<&'static Entry>,
    /// By first byte, a bit for each of `entries`.
    by_byte: Vec<[u64; 6]>,
}

impl Awake {
    pub fn new(cues: CueSet) -> Self {
        let entries: Vec<_> = GRAMMAR.entries.iter().filter(|entry| entry.wakers.overlaps(&cues)).collect();
        let mut by_byte = vec![[0; _]; 256];
        for (index, entry) in entries.iter().enumerate() {
            entry.pattern.first_bytes(&mut |byte| by_byte[usize::from(byte)][index / 64] |= 1 << (index % 64));
        }
        Self { cues, entries, by_byte }
    }

    /// The first result of `attempt` on the entries whose matches can start with `byte`.
    pub fn find_map<T>(&self, byte: u8, mut attempt: impl FnMut(&'static Entry) -> Option<T>) -> Option<T> {
        let words = &self.by_byte[usize::from(byte)][..self.entries.len().div_ceil(64)];
        for (word, mut bits) in words.iter().copied().enumerate() {
            while bits != 0 {
                if let Some(result) = attempt(self.entries[word * 64 + bits.trailing_zeros() as usize]) {
                    return Some(result);
                }
                bits &= bits - 1;
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_can_be_woken() {
        let mut all = CueSet::default();
        (0..6 * 64).for_each(|cue| all.insert(cue));
        assert_eq!(Awake::new(all).entries.len(), GRAMMAR.entries.len());
    }
}
