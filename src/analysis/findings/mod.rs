//! What a fault means. Each rule is a small function over the model, and without evidence it says nothing.

mod job;
mod process;

use crate::model::{Certainty, Evidence, Finding, FindingKind, Incident};

/// The causes of crashes first, then what is true of the job. `saved` are from summaries, and outrank what is found anew.
pub fn all(incident: &Incident, saved: &[Finding]) -> Vec<Finding> {
    let mut findings: Vec<Finding> = saved.to_vec();
    // Their processes are not in the summary.
    for evidence in findings.iter_mut().flat_map(|finding| &mut finding.evidence) {
        *evidence = Evidence::from(std::mem::take(&mut evidence.text));
    }
    let is_new = |finding: &Finding| saved.iter().all(|saved| saved.kind != finding.kind);
    findings.extend(process::all(incident).into_iter().chain(job::all(incident)).filter(is_new));
    findings
}

impl From<String> for Evidence {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Finding {
    fn new(kind: FindingKind, is_certain: bool, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        let certainty = if is_certain { Certainty::Certain } else { Certainty::Likely };
        Self { kind, certainty, summary: summary.into(), advice: advice.into(), evidence: Vec::new() }
    }

    fn because<E: Into<Evidence>>(mut self, evidence: impl IntoIterator<Item = E>) -> Self {
        self.evidence.extend(evidence.into_iter().map(Into::into));
        self
    }
}

/// Whether `text` holds one of the `|`-separated phrases.
fn mentions(text: &str, phrases: &str) -> bool {
    phrases.split('|').any(|phrase| text.contains(phrase))
}

/// `text` from the earliest of the `|`-separated phrases on; all of it if it holds none.
fn from_phrase<'a>(text: &'a str, phrases: &str) -> &'a str {
    &text[phrases.split('|').filter_map(|phrase| text.find(phrase)).min().unwrap_or(0)..]
}

/// The text with a capital first letter.
fn sentence(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().map(|first| first.to_uppercase().chain(chars).collect()).unwrap_or_default()
}
