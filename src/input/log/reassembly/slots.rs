//! Open MPI signs and numbers a frame in one write, and prints it in another. This finds the place for each frame
//! that was printed while several processes were waiting to print theirs.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::bases::{self, Key};
use super::lanes::{Lane, LaneId};
use super::rows::{FrameTable, Row};

/// A frame's place is looked for among this many of the oldest open announcements, and as many of the latest.
const GAPS_TRIED: usize = 16;

/// A frame that was not placed at once.
struct Orphan {
    row: Row,
    /// The lane that announced just before it.
    before: Option<LaneId>,
    /// That was the only announcement since the orphan before it.
    is_in_burst: bool,
}

/// The announced frames of one stream.
#[derive(Default)]
pub struct Slots {
    /// The lane of each process that has announced a frame.
    lanes: Vec<LaneId>,
    /// How many more frames were announced than printed.
    open: usize,
    /// The lane that announced last, until a frame is printed; and whether no other was waiting then.
    last: Option<(LaneId, bool)>,
    last_position: u64,
    orphans: Vec<Orphan>,
    announced_since_orphan: u32,
}

impl Slots {
    pub fn announce(&mut self, lanes: &mut [Lane], id: LaneId, number: Option<u32>, position: u64) {
        self.give_up(id);
        let lane = &mut lanes[id as usize];
        if lane.rows.is_empty() {
            self.lanes.push(id);
        }
        let next = lane.rows.last().map_or(0, |last| last.number.saturating_add(1));
        lane.push(Row::empty(number.unwrap_or(next).min(Row::ATTACHED - 1), position));
        (self.last, self.last_position) = (Some((id, self.open == 0)), position);
        self.open += 1;
        self.announced_since_orphan = self.announced_since_orphan.saturating_add(1);
    }

    /// A process has gone on, so a frame that it alone was waiting to print is lost.
    pub fn give_up(&mut self, id: LaneId) {
        if self.last.take_if(|last| *last == (id, true)).is_some() {
            self.open = 0;
        }
    }

    pub fn is_open(&self, position: u64, is_private: bool) -> bool {
        self.open > 0 && (is_private || position - self.last_position < 64 << 10)
    }

    pub fn fill(&mut self, lanes: &mut [Lane], row: Row) {
        (self.open, self.last_position) = (self.open - 1, row.position);
        match self.last.take() {
            Some((id, true)) => {
                if let Some(slot) = lanes[id as usize].rows.last_mut() {
                    *slot = Row::new(row.frame(), row.address(), slot.number, row.position);
                }
            }
            last => {
                let is_in_burst = std::mem::take(&mut self.announced_since_orphan) == 1;
                self.orphans.push(Orphan { row, before: last.map(|(id, _)| id), is_in_burst });
            }
        }
    }

    /// Places the orphans, and returns how many found no place.
    pub fn settle(self, lanes: &mut [Lane], table: &FrameTable) -> usize {
        if self.orphans.is_empty() {
            return 0;
        }
        let placed = || {
            self.lanes
                .iter()
                .flat_map(|&id| lanes[id as usize].rows.iter().map(move |row| (*row, id)))
                .filter(|(row, _)| !row.is_empty())
        };
        let rows: Vec<Row> = self.orphans.iter().map(|orphan| orphan.row).chain(placed().map(|(row, _)| row)).collect();
        let keys = bases::keys(&rows, table);
        drop(rows);
        let (orphan_keys, placed_keys) = keys.split_at(self.orphans.len());
        // A frame mostly follows its own announcement. That is a guess, until one of two things proves it.
        let votes = self.orphans.iter().zip(orphan_keys).filter_map(|(orphan, key)| key.zip(orphan.before));
        let mut owners =
            FxHashMap::from_iter(majorities(votes.collect()).into_iter().map(|(key, id)| (key, Owner::Guessed(id))));
        let number_of = |orphan: &Orphan| {
            let slots = &lanes[orphan.before? as usize].rows;
            Some((
                orphan.row.site(),
                slots[slots.partition_point(|slot| slot.position < orphan.row.position).checked_sub(1)?].number,
            ))
        };
        let mut numbers = FxHashMap::from_iter(majorities(self.orphans.iter().filter_map(number_of).collect()));
        // No other process was waiting.
        for ((row, id), key) in placed().zip(placed_keys) {
            numbers.insert(row.site(), row.number);
            key.iter().for_each(|&key| see(&mut owners, key, id));
        }
        // Between two frames of one process lies its own announcement, and there was just one.
        for (orphan, keys) in self.orphans.iter().skip(1).zip(orphan_keys.array_windows()) {
            if let ([Some(first), Some(second)], Some(id), true) = (*keys, orphan.before, orphan.is_in_burst)
                && first == second
            {
                see(&mut owners, first, id);
            }
        }
        let mut placing = Placing { lanes, owners, numbers };
        let orphans = self.orphans.into_iter().zip(orphan_keys.iter().copied());
        let left: Vec<_> = orphans.filter(|(orphan, key)| !placing.by_key(&orphan.row, *key)).collect();
        placing.by_order(&self.lanes, &left)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Seen(LaneId),
    Guessed(LaneId),
    /// A key that two processes have tells nothing.
    Shared,
}

fn see(owners: &mut FxHashMap<Key, Owner>, key: Key, id: LaneId) {
    let owner = owners.entry(key).or_insert(Owner::Seen(id));
    *owner = match *owner {
        Owner::Seen(other) if other != id => Owner::Shared,
        Owner::Shared => Owner::Shared,
        _ => Owner::Seen(id),
    };
}

/// For each subject, the choice that has at least two votes, and two thirds of all.
fn majorities<S: Ord + Copy, C: Ord + Copy>(mut votes: Vec<(S, C)>) -> Vec<(S, C)> {
    votes.sort_unstable();
    let winner = |votes: &[(S, C)]| {
        let most = votes.chunk_by(|a, b| a == b).max_by_key(|same| same.len())?;
        (most.len() >= 2 && most.len() * 3 > votes.len() * 2).then_some(most[0])
    };
    votes.chunk_by(|a, b| a.0 == b.0).filter_map(winner).collect()
}

/// An announced frame that has not been found.
struct Gap {
    opens: u64,
    closes: u64,
    number: u32,
    lane: LaneId,
}

struct Placing<'a> {
    lanes: &'a mut [Lane],
    owners: FxHashMap<Key, Owner>,
    /// The number that each site has had.
    numbers: FxHashMap<u64, u32>,
}

impl Placing<'_> {
    /// The slot that a process had open at this position: a frame is printed before the next is announced.
    fn open_slot(&self, id: LaneId, position: u64) -> Option<usize> {
        let rows = &self.lanes[id as usize].rows;
        rows.partition_point(|slot| slot.position < position).checked_sub(1).filter(|&slot| rows[slot].is_empty())
    }

    /// Whether a process is waiting to print the frame with the number that this site usually has.
    fn is_due(&self, id: LaneId, row: &Row) -> bool {
        let number = self.open_slot(id, row.position).map(|slot| self.lanes[id as usize].rows[slot].number);
        super::processes::agree(number, self.numbers.get(&row.site()).copied())
    }

    fn put(&mut self, id: LaneId, row: &Row, is_ambiguous: bool) -> bool {
        let Some(slot) = self.open_slot(id, row.position) else { return false };
        let slot = &mut self.lanes[id as usize].rows[slot];
        *slot = Row::new(row.frame(), row.address(), slot.number, row.position);
        slot.mark_ambiguous(is_ambiguous);
        if !is_ambiguous {
            self.numbers.insert(row.site(), slot.number);
        }
        true
    }

    fn by_key(&mut self, row: &Row, key: Option<Key>) -> bool {
        match key.and_then(|key| self.owners.get(&key)) {
            Some(&Owner::Seen(id)) => self.put(id, row, false),
            _ => false,
        }
    }

    fn gaps(&self, ids: &[LaneId]) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for &lane in ids {
            let rows = &self.lanes[lane as usize].rows;
            gaps.extend(rows.iter().enumerate().filter(|(_, row)| row.is_empty()).map(|(slot, row)| {
                let closes = rows.get(slot + 1).map_or(u64::MAX, |next| next.position);
                Gap { opens: row.position, closes, number: row.number, lane }
            }));
        }
        gaps.sort_unstable_by_key(|gap| gap.opens);
        gaps
    }

    fn by_order(&mut self, ids: &[LaneId], orphans: &[(Orphan, Option<Key>)]) -> usize {
        let (mut open, mut coming, mut lost) = (VecDeque::<Gap>::new(), self.gaps(ids).into_iter().peekable(), 0);
        // After a guess, the one gap that is left may not be the right one.
        let mut has_guessed = false;
        for (Orphan { row, before, .. }, key) in orphans {
            open.extend(std::iter::from_fn(|| coming.next_if(|gap| gap.opens < row.position)));
            if let Some(&Owner::Guessed(id)) = key.and_then(|key| self.owners.get(&key))
                && self.is_due(id, row)
                && self.put(id, row, true)
            {
                has_guessed = true;
                continue;
            }
            let is_open = |gap: &Gap| gap.closes > row.position && self.open_slot(gap.lane, row.position).is_some();
            if open.len() <= 2 * GAPS_TRIED {
                open.retain(is_open);
            }
            while open.pop_front_if(|gap| !is_open(gap)).or_else(|| open.pop_back_if(|gap| !is_open(gap))).is_some() {}
            let ends = (0..open.len().min(GAPS_TRIED))
                .chain(open.len().saturating_sub(GAPS_TRIED).max(GAPS_TRIED)..open.len());
            let mut candidates = Vec::from_iter(ends.filter(|&index| is_open(&open[index])));
            let number = self
                .numbers
                .get(&row.site())
                .filter(|&&number| candidates.iter().any(|&index| open[index].number == number));
            // Where every process has the same frame, it does not matter which copy each gets.
            let is_common = number.is_some() && key.is_none();
            let is_alone = open.len() == 1 && !has_guessed;

            candidates.retain(|&index| number.is_none_or(|&number| open[index].number == number));
            let adjacent = candidates.iter().find(|&&index| Some(open[index].lane) == *before).filter(|_| !is_common);
            let Some(&chosen) = adjacent.or_else(|| candidates.iter().min_by_key(|&&index| open[index].closes)) else {
                lost += 1;
                continue;
            };
            has_guessed |= !is_alone;
            let id = open[chosen].lane;
            open.remove(chosen);
            self.put(id, row, !is_alone && !is_common);
            self.owners.extend(key.filter(|key| !self.owners.contains_key(key)).map(|key| (key, Owner::Guessed(id))));
        }
        lost
    }
}
