//! Open MPI signs and numbers a frame in one write, and prints it in another. This finds the place for each frame
//! that was printed while several processes were waiting to print theirs.

use rustc_hash::FxHashMap;

use super::bases::{self, Key};
use super::lanes::{Lane, LaneId};
use super::rows::{FrameTable, Row};

/// A frame whose owner is looked for among this many of the latest announcements.
const SLOTS_TRIED: usize = 512;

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
    /// Each frame that was not placed at once, with the lane that announced just before it.
    orphans: Vec<(Row, Option<LaneId>)>,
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
            last => self.orphans.push((row, last.map(|(id, _)| id))),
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
        let rows: Vec<Row> = self.orphans.iter().map(|(row, _)| *row).chain(placed().map(|(row, _)| row)).collect();
        let keys = bases::keys(&rows, table);
        drop(rows);
        let (orphan_keys, placed_keys) = keys.split_at(self.orphans.len());
        let mut owners = elected(&self.orphans, orphan_keys);
        let mut numbers = FxHashMap::default();
        for ((row, id), key) in placed().zip(placed_keys) {
            numbers.insert(row.site(), row.number);
            if let Some(key) = *key {
                // A key that two processes have tells nothing.
                let owner = owners.entry(key).or_insert(Owner::Seen(id));
                *owner = if matches!(*owner, Owner::Seen(other) if other != id) || *owner == Owner::Shared {
                    Owner::Shared
                } else {
                    Owner::Seen(id)
                };
            }
        }
        let mut placing = Placing { lanes, owners, numbers };
        let orphans = self.orphans.into_iter().zip(orphan_keys.iter().copied());
        let left: Vec<_> = orphans.filter(|((row, _), key)| !placing.by_key(row, *key)).collect();
        placing.by_order(&self.lanes, &left)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Seen(LaneId),
    Elected(LaneId),
    Guessed(LaneId),
    Shared,
}

/// A frame mostly does follow its own announcement, so the frames with one key agree on their process.
fn elected(orphans: &[(Row, Option<LaneId>)], keys: &[Option<Key>]) -> FxHashMap<Key, Owner> {
    let mut votes: Vec<(Key, LaneId)> =
        orphans.iter().zip(keys).filter_map(|((_, before), key)| key.zip(*before)).collect();
    votes.sort_unstable();
    let winner = |votes: &[(Key, LaneId)]| {
        let most = votes.chunk_by(|a, b| a == b).max_by_key(|same| same.len())?;
        (most.len() >= 3 && most.len() * 3 > votes.len() * 2).then_some((most[0].0, Owner::Elected(most[0].1)))
    };
    votes.chunk_by(|a, b| a.0 == b.0).filter_map(winner).collect()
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
            Some(&(Owner::Seen(id) | Owner::Elected(id))) => self.put(id, row, false),
            Some(&Owner::Guessed(id)) => self.put(id, row, true),
            Some(Owner::Shared) | None => false,
        }
    }

    fn by_order(&mut self, ids: &[LaneId], orphans: &[((Row, Option<LaneId>), Option<Key>)]) -> usize {
        // Each empty slot: when it opened, when it must have been filled, its number and its lane.
        let mut slots = Vec::new();
        for &id in ids {
            let rows = &self.lanes[id as usize].rows;
            let closes = |slot: usize| rows.get(slot + 1).map_or(u64::MAX, |next| next.position);
            slots.extend(
                (0..rows.len())
                    .filter(|&slot| rows[slot].is_empty())
                    .map(|slot| (rows[slot].position, closes(slot), rows[slot].number, id)),
            );
        }
        slots.sort_unstable();
        let mut addresses = FxHashMap::default();
        for ((row, _), _) in orphans {
            *addresses.entry((row.frame(), row.address())).or_insert(0) += 1;
        }
        let (mut open, mut coming, mut lost) = (std::collections::VecDeque::new(), slots.into_iter().peekable(), 0);
        for ((row, before), key) in orphans {
            open.extend(std::iter::from_fn(|| coming.next_if(|slot| slot.0 < row.position)));
            if self.by_key(row, *key) {
                continue;
            }
            while open.len() > SLOTS_TRIED
                && open.front().is_some_and(|slot: &(u64, u64, u32, LaneId)| slot.1 < row.position)
            {
                open.pop_front();
            }
            let (oldest, newest) = (
                0..open.len().min(SLOTS_TRIED / 8),
                open.len().saturating_sub(SLOTS_TRIED / 8).max(SLOTS_TRIED / 8)..open.len(),
            );
            let is_open =
                |&index: &usize| open[index].1 > row.position && self.open_slot(open[index].3, row.position).is_some();
            let mut candidates: Vec<usize> = oldest.chain(newest).filter(is_open).collect();
            let number = self.numbers.get(&row.site());
            if candidates.iter().any(|&index| Some(&open[index].2) == number) {
                candidates.retain(|&index| Some(&open[index].2) == number);
            }
            // Where every process has the same frame, it does not matter which copy each gets.
            let is_common = number.is_some() && addresses[&(row.frame(), row.address())] >= candidates.len();
            let adjacent = candidates.iter().find(|&&index| Some(open[index].3) == *before).filter(|_| !is_common);
            let Some(&chosen) = adjacent.or_else(|| candidates.iter().min_by_key(|&&index| open[index].1)) else {
                lost += 1;
                continue;
            };
            let (id, is_ambiguous) = (open[chosen].3, candidates.len() > 1 && !is_common);
            open.remove(chosen);
            self.put(id, row, is_ambiguous);
            if let Some(key) = key.filter(|_| !is_common || candidates.len() == 1) {
                self.owners.entry(key).or_insert(if is_ambiguous { Owner::Guessed(id) } else { Owner::Seen(id) });
            }
            if open.len() <= SLOTS_TRIED {
                open.retain(|slot| slot.1 > row.position && self.open_slot(slot.3, row.position).is_some());
            }
        }
        lost
    }
}
