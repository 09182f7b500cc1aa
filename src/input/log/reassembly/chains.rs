//! Sorts the frames of one stream into stacks, when any number of processes may have printed at once.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::bases::{self, Key};
use super::depths;
use super::pairing::{Side, pair};
use super::rows::{FrameTable, Row};

/// What is known of a stream beyond its rows.
#[derive(Clone, Copy)]
pub struct Setting {
    pub headings: usize,
    /// One process writes to it.
    pub is_private: bool,
    /// Its stacks come one at a time, whatever their numbers suggest: a debugger's `up` prints single frames.
    pub is_orderly: bool,
}

#[derive(Default)]
pub struct Chains {
    /// In the order of their first rows.
    pub stacks: Vec<Vec<Row>>,
    pub were_mixed: bool,
}

pub fn chains(mut rows: Vec<Row>, table: &FrameTable, setting: Setting) -> Chains {
    let mut attached: FxHashMap<u64, Vec<Row>> = FxHashMap::default();
    rows.dedup_by(|row, kept| {
        let is_attached = row.number == Row::ATTACHED;
        if is_attached {
            attached.entry(kept.position).or_default().push(*row);
        }
        is_attached
    });
    let plain: Vec<Row> = rows.extract_if(.., |row| !row.is_numbered()).collect();
    let (mut all, mut more) = (numbered(rows, table, setting), unnumbered(plain, table, setting));
    all.were_mixed |= more.were_mixed;
    all.stacks.append(&mut more.stacks);
    all.stacks.sort_by_key(|stack| stack[0].position);
    for stack in all.stacks.iter_mut().filter(|_| !attached.is_empty()) {
        *stack = stack
            .iter()
            .flat_map(|row| [row].into_iter().chain(attached.get(&row.position).into_iter().flatten()))
            .copied()
            .collect();
    }
    all
}

fn numbered(rows: Vec<Row>, table: &FrameTable, setting: Setting) -> Chains {
    let Some(first) = rows.first() else { return Chains::default() };
    let counts_down = table[first].style.outermost_first;
    let depth = |row: &Row| if counts_down { Row::ATTACHED - row.number } else { row.number };
    // Stacks are mixed if one stops, and goes on after other frames.
    let mut stopped_at = FxHashSet::default();
    let mut breaks = rows.array_windows().filter(|[last, row]| depth(last) + 1 != depth(row));
    let is_resumed = |[last, row]: &[Row; 2]| {
        let is_resumed = stopped_at.contains(&depth(row));
        stopped_at.insert(depth(last) + 1);
        is_resumed && depth(row) > table[row].style.first_number.min(depth(first))
    };
    if !setting.is_orderly && breaks.any(is_resumed) {
        let depths: Vec<u32> = rows.iter().map(depth).collect();
        let keys = bases::keys(&rows, table);
        return Chains { stacks: untangle(rows, &depths, &keys, table), were_mixed: true };
    }
    let goes_on = |last: &Row, row: &Row| depth(last) < depth(row);
    let is_one = rows.array_windows().all(|[last, row]| goes_on(last, row));
    Chains {
        stacks: if is_one { vec![rows] } else { rows.chunk_by(goes_on).map(Vec::from).collect() },
        were_mixed: false,
    }
}

fn unnumbered(rows: Vec<Row>, table: &FrameTable, setting: Setting) -> Chains {
    if rows.is_empty() {
        return Chains::default();
    }
    let runs = depths::runs(&rows, table, setting.headings, setting.is_private);
    if setting.is_orderly || runs.len() == 1 || !depths::are_mixed(&rows, &runs, table) {
        return Chains { stacks: runs.into_iter().map(|run| rows[run].to_vec()).collect(), were_mixed: false };
    }
    let keys = bases::keys(&rows, table);
    let depths = depths::depths(&rows, &keys, table, setting.headings);
    let mut stacks = untangle(rows, &depths, &keys, table);
    // Depths were a guess. Where the result contradicts itself, the guess was wrong.
    for stack in stacks.iter_mut().filter(|stack| depths::has_two_loads(stack, table)) {
        stack.iter_mut().for_each(|row| row.mark_ambiguous(true));
    }
    Chains { stacks, were_mixed: true }
}

/// A stack under construction.
struct Chain {
    last: Row,
    depth: u32,
    length: u32,
    fingerprint: u64,
    /// Its last row is one of several equal ones, so that row's position is not really its own.
    is_adrift: bool,
    is_complete: bool,
}

struct Loom<'a> {
    rows: Vec<Row>,
    keys: &'a [Option<Key>],
    table: &'a FrameTable,
    chains: Vec<Chain>,
    /// By row.
    owners: Vec<u32>,
    /// The chains that have a frame with this key, and whether the first got it by a guess.
    holders: FxHashMap<Key, (SmallVec<[u32; 2]>, bool)>,
    depth: u32,
    /// The chains that have a row at this depth.
    extended: Vec<u32>,
}

/// Gives out the rows one depth at a time: by key, then by the frame that usually comes before, then by order.
fn untangle(rows: Vec<Row>, depths: &[u32], keys: &[Option<Key>], table: &FrameTable) -> Vec<Vec<Row>> {
    let counts_down = rows[0].is_numbered() && table[&rows[0]].style.outermost_first;
    let mut levels: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
    depths.iter().zip(0..).for_each(|(&depth, row)| levels.entry(depth).or_default().push(row));
    let mut levels = Vec::from_iter(levels);
    levels.sort_unstable_by_key(|(depth, _)| *depth);
    let (chains, holders, extended) = Default::default();
    let mut loom = Loom { owners: vec![0; rows.len()], rows, keys, table, chains, holders, depth: 0, extended };
    for (depth, level) in levels {
        loom.depth = depth;
        let mut waiting = std::mem::take(&mut loom.extended);
        let left = loom.by_key(level);
        waiting.retain(|&chain| loom.is_free(chain) && !loom.chains[chain as usize].is_complete);
        let left = loom.by_predecessor(left, &waiting, depths);
        for row in loom.by_order(&left, &waiting, false) {
            loom.chains.push(Chain {
                last: loom.rows[row as usize],
                depth,
                length: 0,
                fingerprint: 0,
                is_adrift: false,
                is_complete: false,
            });
            loom.extend(loom.chains.len() as u32 - 1, row, false, false);
            loom.hold_key(loom.chains.len() as u32 - 1, row);
        }
    }
    let mut stacks: Vec<Vec<Row>> = loom.chains.iter().map(|chain| Vec::with_capacity(chain.length as usize)).collect();
    for (mut row, (&owner, &depth)) in loom.rows.into_iter().zip(loom.owners.iter().zip(depths)) {
        if !row.is_numbered() {
            row.number = depth;
        }
        stacks[owner as usize].push(row);
    }
    for stack in &mut stacks {
        stack.sort_by_key(|row| if counts_down { u32::MAX - row.number } else { row.number });
    }
    stacks
}

impl Loom<'_> {
    fn is_free(&self, chain: u32) -> bool {
        self.chains[chain as usize].depth < self.depth
    }

    fn extend(&mut self, id: u32, index: u32, is_ambiguous: bool, is_adrift: bool) {
        let (row, chain) = (&mut self.rows[index as usize], &mut self.chains[id as usize]);
        row.mark_ambiguous(is_ambiguous);
        let is_complete = self.table.is_outermost(Some(&chain.last).filter(|_| chain.length > 0), row);
        let (length, fingerprint) = (chain.length + 1, row.fingerprint(chain.fingerprint));
        *chain = Chain { last: *row, depth: self.depth, length, fingerprint, is_adrift, is_complete };
        self.owners[index as usize] = id;
        self.extended.push(id);
    }

    fn hold_key(&mut self, chain: u32, row: u32) {
        if let Some(key) = self.keys[row as usize] {
            let is_ambiguous = self.rows[row as usize].is_ambiguous();
            self.holders.entry(key).or_insert((SmallVec::new(), is_ambiguous)).0.push(chain);
        }
    }

    /// Returns the rows whose key no free chain has.
    fn by_key(&mut self, level: Vec<u32>) -> Vec<u32> {
        let (mut left, mut shared) = (Vec::new(), FxHashMap::<Key, Vec<u32>>::default());
        for row in level {
            match self.keys[row as usize].and_then(|key| Some((key, self.holders.get(&key)?))) {
                Some((_, (chains, was_guessed))) if chains.len() == 1 && self.is_free(chains[0]) => {
                    self.extend(chains[0], row, *was_guessed, false);
                }
                // Threads, and processes whose addresses are not random.
                Some((key, (chains, _))) if chains.len() > 1 => shared.entry(key).or_default().push(row),
                _ => left.push(row),
            }
        }
        for (key, rows) in shared {
            let mut chains = std::mem::take(&mut self.holders.entry(key).or_default().0).into_vec();
            chains.retain(|&chain| self.chains[chain as usize].depth + 8 > self.depth);
            left.extend(self.by_order(&rows, &chains, false));
            chains.retain(|&chain| self.is_free(chain));
            self.holders.entry(key).or_default().0.extend(chains);
        }
        left.sort_unstable();
        left
    }

    /// Where stacks differ, a frame goes to those that end in the frame that it most often directly follows.
    fn by_predecessor(&mut self, rows: Vec<u32>, waiting: &[u32], depths: &[u32]) -> Vec<u32> {
        let last_site = |chain: &u32| self.chains[*chain as usize].last.site();
        if rows.len() < 2 || waiting.iter().all(|chain| last_site(chain) == last_site(&waiting[0])) {
            return rows;
        }
        let mut ends: FxHashMap<u64, Vec<u32>> = FxHashMap::default();
        waiting.iter().for_each(|chain| ends.entry(last_site(chain)).or_default().push(*chain));
        let mut sites: FxHashMap<u64, (Vec<u32>, FxHashMap<u64, usize>)> = FxHashMap::default();
        for row in rows {
            let (rows, votes) = sites.entry(self.rows[row as usize].site()).or_default();
            rows.push(row);
            if let Some(before) = (row as usize).checked_sub(1).filter(|&before| depths[before] + 1 == self.depth) {
                *votes.entry(self.rows[before].site()).or_default() += 1;
            }
        }
        let mut left = Vec::new();
        for (rows, votes) in sites.into_values() {
            let total: usize = votes.values().sum();
            let favourite = votes.iter().find(|(_, count)| **count >= 2 && **count * 3 > total * 2);
            match favourite.and_then(|(site, _)| ends.get(site)) {
                // With more stacks than frames, it is open which of them go on this way.
                Some(chains) => left.extend(self.by_order(&rows, chains, chains.len() != rows.len())),
                None => left.extend(rows),
            }
        }
        left.sort_unstable();
        left
    }

    /// Returns the rows that no chain comes before.
    fn by_order(&mut self, rows: &[u32], chains: &[u32], has_rivals: bool) -> Vec<u32> {
        let mut chains: Vec<u32> = chains.iter().copied().filter(|&chain| self.is_free(chain)).collect();
        chains.sort_unstable_by_key(|&chain| self.chains[chain as usize].last.position);
        let earlier = chains.iter().map(|&chain| &self.chains[chain as usize]);
        let earlier = Vec::from_iter(earlier.map(|chain| Side {
            position: chain.last.position,
            class: chain.fingerprint,
            follows: None,
        }));
        let later = Vec::from_iter(rows.iter().map(|&index| {
            let (row, before) = (&self.rows[index as usize], (index as usize).checked_sub(1));
            Side {
                position: row.position,
                class: row.fingerprint(0),
                follows: before.map(|before| self.rows[before].position),
            }
        }));
        let differ = |sides: &[Side]| sides.iter().any(|side| side.class != sides[0].class);
        let (rows_differ, chains_differ) = (differ(&later), differ(&earlier));
        let mut left = Vec::new();
        for (&row, pair) in rows.iter().zip(pair(&earlier, &later)) {
            let Some(pair) = pair else {
                left.push(row);
                continue;
            };
            let chain = chains[pair.earlier];
            let was_adrift = self.chains[chain as usize].is_adrift;
            let is_ambiguous =
                pair.is_ambiguous || was_adrift && rows_differ && chains_differ || has_rivals && pair.is_arbitrary;
            self.extend(chain, row, is_ambiguous, pair.is_arbitrary || was_adrift);
            self.hold_key(chain, row);
        }
        left
    }
}
