//! The results, as Markdown.

use std::fmt::{self, Write};

use crate::contest::Score;

/// Ten times the input may cost this many times the time and the memory.
const GROWTH_LIMIT: f64 = 12.0;

#[derive(Default)]
pub struct Table {
    against_peers: String,
    growth: String,
    notes: Vec<String>,
}

impl Table {
    /// Compares with the fastest of `peers`. `memory_limit` is in MiB.
    pub fn against(&mut self, work: &str, ours: &Score, peers: &[Score], target: f64, memory_limit: Option<f64>) {
        let Some(peer) = peers.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)) else {
            let _ = writeln!(self.against_peers, "| {work} | {} | none installed | | {target}x | |", cost(ours));
            return;
        };
        let ratio = peer.seconds / ours.seconds;
        let is_met = ratio >= target && memory_limit.is_none_or(|limit| ours.peak_mib < limit);
        let memory = memory_limit.map(|limit| format!(", under {limit:.0} MiB")).unwrap_or_default();
        let (ours, theirs, met) = (cost(ours), cost(peer), verdict(is_met));
        let _ = writeln!(
            self.against_peers,
            "| {work} | {ours} | {}: {theirs} | {ratio:.1}x | {target}x{memory} | {met} |",
            peer.name
        );
    }

    /// Compares with the same work at ten times the size.
    pub fn tenfold(&mut self, work: &str, small: &Score, large: &Score) {
        self.grown(work, small, large, GROWTH_LIMIT);
    }

    pub fn grown(&mut self, work: &str, small: &Score, large: &Score, limit: f64) {
        let (time, memory) = (large.seconds / small.seconds, large.peak_mib / small.peak_mib);
        let (large, met) = (cost(large), verdict(time <= limit && memory <= limit));
        let _ = writeln!(self.growth, "| {work} | {large} | {time:.1}x | {memory:.1}x | {limit}x | {met} |");
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            eprintln!("{note}");
            self.notes.push(note);
        }
    }
}

fn cost(score: &Score) -> String {
    let time = match score.seconds {
        1.0.. => format!("{:.2} s", score.seconds),
        0.02.. => format!("{:.0} ms", score.seconds * 1e3),
        _ => format!("{:.1} ms", score.seconds * 1e3),
    };
    format!("{time}, {:.0} MiB", score.peak_mib)
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "**no**" }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Work | faultmap | Fastest peer | Ratio | Target | Met |\n|---|---|---|--:|---|---|")?;
        writeln!(f, "{}", self.against_peers)?;
        writeln!(f, "| Larger work | faultmap | Time | Memory | Limit | Met |\n|---|---|--:|--:|--:|---|")?;
        writeln!(f, "{}", self.growth)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "- {note}"))
    }
}
