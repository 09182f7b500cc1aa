//! Overlapping address ranges, flattened so that a lookup is one binary search.

use std::collections::BinaryHeap;
use std::ops::Range;

/// Disjoint ranges in address order, each with a value.
#[derive(Debug)]
pub(crate) struct RangeMap<T>(Vec<(Range<u64>, T)>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy + Ord> RangeMap<T> {
    /// Where ranges overlap, the greatest value wins.
    pub fn new(mut ranges: Vec<(Range<u64>, T)>) -> Self {
        ranges.retain(|(range, _)| !range.is_empty());
        ranges.sort_unstable_by_key(|(range, _)| range.start);
        if ranges.array_windows().all(|[(left, _), (right, _)]| left.end <= right.start) {
            return Self(ranges);
        }
        let mut flat: Vec<(Range<u64>, T)> = Vec::with_capacity(ranges.len());
        let mut waiting = ranges.into_iter().peekable();
        let mut open = BinaryHeap::new();
        let mut at = 0;
        loop {
            while let Some((range, value)) = waiting.next_if(|(range, _)| range.start <= at) {
                open.push((value, range.end));
            }
            while open.peek().is_some_and(|&(_, end)| end <= at) {
                open.pop();
            }
            let next_start = waiting.peek().map(|(range, _)| range.start);
            at = match (open.peek(), next_start) {
                (None, None) => return Self(flat),
                (None, Some(start)) => start,
                (Some(&(value, end)), _) => {
                    let end = next_start.map_or(end, |start| start.min(end));
                    match flat.last_mut() {
                        Some((last, same)) if last.end == at && *same == value => last.end = end,
                        _ => flat.push((at..end, value)),
                    }
                    end
                }
            };
        }
    }

    pub fn get(&self, address: u64) -> Option<T> {
        self.at_or_before(address).filter(|(range, _)| address < range.end).map(|(_, value)| *value)
    }

    /// The last range that starts no later than `address`.
    pub fn at_or_before(&self, address: u64) -> Option<&(Range<u64>, T)> {
        self.0.get(self.0.partition_point(|(range, _)| range.start <= address).checked_sub(1)?)
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().map(|(range, _)| range.clone())
    }

    /// Every address at which the answer may change.
    pub fn boundaries(&self) -> impl Iterator<Item = u64> {
        self.ranges().flat_map(|range| [range.start, range.end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_greatest_covering_value_wins_everywhere() {
        let ranges = vec![(2..20, 1), (4..8, 3), (6..12, 2), (5..5, 9), (18..24, 0), (30..31, 4), (2..3, 0)];
        let map = RangeMap::new(ranges.clone());
        for address in 0..40 {
            let expected = ranges.iter().filter(|(range, _)| range.contains(&address)).map(|(_, value)| *value).max();
            assert_eq!(map.get(address), expected, "at {address}");
        }
    }
}
