//! PETSc. Its rank is in a prefix, and its stack is its own bookkeeping, without addresses.

use super::*;
use crate::input::log::record::Form;

static PETSC: Style = Style { is_fatal: true, first_number: 1, ..Style::new("PETSc", Form::Own("PETSc")) };

pub static RULES: &[Rule] = &[
    Rule::frame(
        &["#{index} {function} {at {file}:{line}|line {line} in {file}}", "[{n}] {function} line {line} {file}"],
        |found| reading(&PETSC, without_arguments(frame(found))),
    )
    .cued(&["PETSC ERROR"]),
    Rule::say(&["Caught signal number {signal} {word}"], |found| report(&PETSC, found)),
    Rule::say(&["--------------------- Error Message {…}{~}{rest}"], |found| {
        Some(Heading { message: found.sentence_of(Field::Text), ..Heading::new(&PETSC, Opens::Report) }.into())
    })
    .cued(&["Error Message ---"]),
];
