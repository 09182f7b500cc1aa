//! Memory maps as text.
