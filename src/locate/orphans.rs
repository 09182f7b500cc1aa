//! Finds the module of frames for which the log names none, among the files at hand.

use faultmap_symbols::Binary;

use super::bias;
use super::candidates::{Candidate, Origin};
use super::code::code_segment;
use super::sighting::{Clue, Sighting};
use super::verify::{Tally, Verdict, is_same_function, the_one, weigh};
use crate::model::{Bias, PrintedOffset, Status};

/// How many frames are tried as the one that places a file.
const MOST_ANCHORS: usize = 32;

pub(super) fn adopt(mut orphans: Vec<Clue<'_>>, spare: Vec<Candidate>) -> Vec<(Sighting<'_>, Candidate, Verdict)> {
    let mut adopted = Vec::new();
    for candidate in spare {
        let binary = &*candidate.binary;
        let is_given = candidate.origin == Origin::Given;
        let found = by_offset(&orphans, binary).or_else(|| by_address(&orphans, binary, is_given));
        // Every small program has a `_start` in the same place: a file that the user did not name must prove more.
        let proven = |(_, tally, verdict): &(_, Tally, Verdict)| {
            is_given || verdict.status == Status::Verified && tally.names + tally.offsets >= 2
        };
        if let Some((mut seen, _, verdict)) = found.filter(proven) {
            let taken: rustc_hash::FxHashSet<_> =
                seen.clues.iter().map(|clue| (clue.id.thread, clue.id.frame)).collect();
            orphans.retain(|orphan| !taken.contains(&(orphan.id.thread, orphan.id.frame)));
            seen.path = binary.path().to_string_lossy().into();
            adopted.push((seen, candidate, verdict));
        }
    }
    adopted
}

/// Frames with an ELF address and nothing else belong to the file that has the named function there.
fn by_offset<'a>(orphans: &[Clue<'a>], binary: &Binary) -> Option<(Sighting<'a>, Tally, Verdict)> {
    let fits = |clue: &&Clue| {
        let (None, Some(PrintedOffset::Elf(offset)), Some(name)) = (clue.address, clue.frame.offset, clue.name())
        else {
            return false;
        };
        binary.symbol_at(clue.frame.kind.lookup(offset)).is_some_and(|symbol| is_same_function(symbol.name, name))
    };
    let seen = Sighting { clues: orphans.iter().filter(fits).copied().collect(), ..Sighting::default() };
    let tally = weigh(&seen, binary, None).ok().filter(|_| !seen.clues.is_empty())?;
    Some((seen, tally, tally.verdict(None)))
}

fn by_address<'a>(orphans: &[Clue<'a>], binary: &Binary, is_given: bool) -> Option<(Sighting<'a>, Tally, Verdict)> {
    let at = |bias: Bias| {
        let inside =
            |clue: &&Clue| clue.address.is_some_and(|address| code_segment(binary, bias.to_elf(address)).is_some());
        Sighting { clues: orphans.iter().filter(inside).copied().collect(), ..Sighting::default() }
    };
    if binary.is_fixed_address() {
        let seen = Some(at(Bias(0))).filter(|seen| !seen.clues.is_empty())?;
        return Some(match weigh(&seen, binary, Some(Bias(0))) {
            Ok(tally) => (seen, tally, tally.verdict(Some(Bias(0)))),
            Err(reason) => (seen, Tally::default(), Verdict { status: Status::Mismatch, reason, bias: None }),
        });
    }
    let anchors = || orphans.iter().rev().take(MOST_ANCHORS);
    let mut biases: Vec<Bias> = anchors().flat_map(|clue| bias::by_name(clue, binary)).collect();
    if is_given {
        biases.extend(anchors().filter_map(Clue::bias));
        if biases.is_empty() {
            biases.extend(anchors().filter_map(|clue| clue.address).flat_map(|address| bias::by_page(address, binary)));
        }
    }
    biases.sort_unstable();
    biases.dedup();
    let weighed = |&bias: &Bias| Some((weigh(&at(bias), binary, Some(bias)).ok()?, bias));
    let mut fitting: Vec<(Tally, Bias)> = biases.iter().filter_map(weighed).collect();
    // Here even a lone bias is a guess, so it too needs evidence.
    let (tally, bias) = the_one(&mut fitting, biases.len().max(2))?;
    Some((at(bias), tally, tally.verdict(Some(bias))))
}
