//! A collective operation that NCCL's watchdog gave up on.

use super::timeline::Job;
use crate::analysis::phrases::identity;
use crate::model::{EventKind, Finding, FindingKind, Ranges};

pub(super) fn rule(job: &Job) -> Option<Finding> {
    let statements: Vec<_> =
        job.statements(EventKind::CollectiveTimeout, "Watchdog caught collective").take(3).collect();
    let field = |name: &str| statements.first()?.0.split_once(name)?.1.split([',', ')']).next();
    let operation = field("OpType=").map_or("a collective operation".to_owned(), str::to_owned);
    let number = field("SeqNum=").map(|number| format!(" number {number}")).unwrap_or_default();
    let ranks = Ranges::union(job.events(EventKind::CollectiveTimeout).filter_map(|event| event.ranks.as_ref()));
    let who = identity(Some(&ranks), None, None).map(|who| format!(" on {who}")).unwrap_or_default();
    let summary = format!("NCCL's watchdog timed out in {operation}{number}{who}: some rank never joined it.");
    let advice = "The ranks that report this were waiting, and their host stacks show only where that was noticed. \
        Look for the rank that does not report it: it died, hangs, or took another branch.";
    let finding = Finding::new(FindingKind::CollectiveTimeout, true, summary, advice);
    (!statements.is_empty()).then(|| finding.because(statements.iter().map(|(_, evidence)| evidence.clone())))
}
