//! What a fault means.

use crate::model::{Finding, Incident};

pub fn all(_incident: &Incident, saved: &[Finding]) -> Vec<Finding> {
    saved.to_vec()
}
