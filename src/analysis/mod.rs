//! What the resolved processes have in common, and what it means.

pub mod findings;
pub mod groups;
pub mod phrases;
pub mod recursion;
pub mod tree;
