//! For frames that have no numbers: where stacks start, whether they are mixed, and how deep each frame lies.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::bases::Key;
use super::rows::{FrameTable, Row};

/// Frames further apart than this are not one stack, unless a prefix says so.
const LONGEST_PAUSE: u64 = 256 << 10;

/// The stacks, supposing that each was printed whole before the next. `headings` is how many were announced.
pub fn runs(rows: &[Row], table: &FrameTable, headings: usize, is_private: bool) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for at in 1..rows.len() {
        let (row, last) = (&rows[at], &rows[at - 1]);
        // A stack's top is never called again, unless the text starts in the middle of a recursion.
        let is_top_again = row.site() == rows[start].site()
            && !table[row].style.has_threads
            && (headings > 1 || row.address() != last.address());
        let is_after_end = table.is_outermost(rows[start..at - 1].last(), last);
        if row.number == Row::OPENING
            || is_top_again
            || is_after_end
            || !is_private && row.position - last.position > LONGEST_PAUSE
        {
            runs.push(start..at);
            start = at;
        }
    }
    runs.push(start..rows.len());
    runs
}

/// Whether a run holds frames of two processes, or stops short where another that starts alike goes on.
pub fn are_mixed(rows: &[Row], runs: &[Range<usize>], table: &FrameTable) -> bool {
    let is_start_of = |short: &[Row], long: &[Row]| {
        short.len() < long.len() && short.iter().zip(long).all(|(a, b)| a.site() == b.site())
    };
    runs.iter().enumerate().any(|(index, run)| {
        let run = &rows[run.clone()];
        has_two_loads(run, table) || runs[index + 1..].iter().take(4).any(|next| is_start_of(run, &rows[next.clone()]))
    })
}

/// Whether one site or one module is at two addresses.
pub fn has_two_loads(rows: &[Row], table: &FrameTable) -> bool {
    let mut seen = FxHashMap::default();
    rows.iter().any(|row| {
        let entry = &table[row];
        let is_named = entry.module.is_some() || !entry.frame.calls.is_empty();
        let by_module = entry.load(row).map(|(module, base)| (u64::MAX - u64::from(module), base));
        // Two nameless sites can share their place in a page.
        let is_far = |a: u64, b: u64| a != b && (by_module.is_some() || is_named && a.abs_diff(b) > 1 << 30);
        by_module
            .or(row.address().map(|address| (row.site(), address)))
            .is_some_and(|(place, address)| is_far(*seen.entry(place).or_insert(address), address))
    })
}

/// A stack so far, which any number of processes may have printed.
#[derive(Default)]
struct Node {
    depth: u32,
    last: Option<Row>,
    /// How many processes have printed just this much.
    waiting: u32,
    has_children: bool,
    is_complete: bool,
}

/// Each row's depth in its stack. Which process a row belongs to is decided later.
///
/// The stacks form a tree. A row moves some process from a node to a child, and only the first process to get
/// there adds the child.
pub fn depths(rows: &[Row], keys: &[Option<Key>], table: &FrameTable, headings: usize) -> Vec<u32> {
    const ROOT: usize = 0;
    const NODES_TRIED: usize = 64;
    let mut totals: FxHashMap<u64, usize> = FxHashMap::default();
    rows.iter().for_each(|row| *totals.entry(row.site()).or_default() += 1);
    let mut nodes = vec![Node::default()];
    let mut children: FxHashMap<(usize, u64), usize> = FxHashMap::default();
    let mut parents: FxHashMap<u64, Vec<usize>> = FxHashMap::default();
    let mut by_key: FxHashMap<Key, usize> = FxHashMap::default();
    let (mut previous, mut unclaimed_headings) = (ROOT, headings);
    let mut depths = Vec::with_capacity(rows.len());
    for (row, key) in rows.iter().zip(keys) {
        let site = row.site();
        let is_open = |node: &usize| nodes[*node].waiting > 0 && !nodes[*node].is_complete;
        let leads_here = |node: &usize| children.contains_key(&(*node, site));
        let is_leaf = |node: &usize| !nodes[*node].has_children;
        let keyed = key.and_then(|key| by_key.get(&key).copied()).filter(is_open);
        let last = Some(previous).filter(is_open);
        let starts_anew = row.number == Row::OPENING && totals[&site] <= unclaimed_headings;
        let known = || parents.get(&site)?.iter().take(NODES_TRIED).copied().find(is_open);
        let parent = (keyed.filter(leads_here))
            .or_else(|| Some(ROOT).filter(leads_here))
            .or(keyed.filter(is_leaf))
            .or(last.filter(leads_here))
            .or_else(known)
            .or(starts_anew.then_some(ROOT))
            .or(last.filter(is_leaf))
            .or_else(|| (1..nodes.len()).rev().take(NODES_TRIED).find(|node| is_open(node) && is_leaf(node)))
            .or(keyed)
            .or(last)
            .unwrap_or(ROOT);
        previous = *children.entry((parent, site)).or_insert_with(|| {
            if parent == ROOT {
                unclaimed_headings = unclaimed_headings.saturating_sub(totals[&site]);
            }
            parents.entry(site).or_default().push(parent);
            let is_complete = table.is_outermost(nodes[parent].last.as_ref(), row);
            nodes.push(Node { depth: nodes[parent].depth + 1, last: Some(*row), is_complete, ..Node::default() });
            nodes.len() - 1
        });
        nodes[parent].has_children = true;
        nodes[parent].waiting = nodes[parent].waiting.saturating_sub(1);
        nodes[previous].waiting += 1;
        by_key.extend(key.map(|key| (key, previous)));
        depths.push(nodes[previous].depth - 1);
    }
    depths
}
