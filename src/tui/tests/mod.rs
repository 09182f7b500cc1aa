//! Tests of the state and the screens.
