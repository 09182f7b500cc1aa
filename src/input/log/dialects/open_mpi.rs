//! Open MPI's signal handler, and what mpirun says of its ranks.
//!
//! Each line is signed `[HOST:PID]`. Frame 0 is the trampoline. A frame takes three writes, so ranks tear in mid-line.

use super::*;
use crate::input::log::record::{Detail, Form};
use crate::model::{Signal, Top};

pub static OPEN_MPI: Style = Style {
    top: |stack| Top::Handler((stack.frames.len() > 1).then_some(1)),
    is_fatal: true,
    most_frames: Some(30),
    ..Style::new("Open MPI", Form::Own("Open MPI"))
};

pub static RULES: &[Rule] = &[
    Rule::say(&["[{_}{index}]"], |found| Some(Says::Slot(found.number(Field::Index)))).cued(glibc::CUES).within_lines(),
    // A number whose signature came earlier.
    Rule::say(&["[ {n}]", "[{1|2}{n}]{&} {glibc}"], |_| Some(Says::Nothing))
        .cued(&["Process received signal", "End of error message"])
        .within_lines(),
    Rule::say(&["*** Process received signal ***"], |found| report(&OPEN_MPI, found)),
    Rule::say(&["Signal: {{description}|{*}} ({number})"], |found| {
        detail(Detail { signal: Signal::from_number(found.number(Field::Number)?.into()), ..Detail::default() })
    })
    .within_lines(),
    Rule::say(
        &["Signal code: {Address not mapped |Invalid permissions |}({code})", "Signal code:{*}({code}){$}"],
        |found| detail(Detail { code: found.code(), ..Detail::default() }),
    ),
    Rule::say(&["Failing at address: {fault}"], |found| {
        detail(Detail { fault: found.address(Field::Fault), ..Detail::default() })
    }),
    Rule::say(&["*** End of error message ***"], |_| Some(Says::End(OPEN_MPI.form))),
    Rule::say(
        &[
            "{word} noticed that process rank {rank} with PID {pid} on node{~}{host}{~}exited on{~}signal{~}{signal}{ ({*})|}",
        ],
        |found| event(EventKind::Killed, found),
    ),
    Rule::say(
        &[
            "{word} has exited due to process rank {rank} with PID {pid} on{~}node {host} exiting{ improperly|}",
            "MPI_ABORT was invoked on rank {rank} in communicator {word}{{~}with errorcode {code}|}",
            "Process name: [[{n},{n}],{rank}]{~}Exit code: {code}",
        ],
        |found| event(EventKind::Exited, found),
    ),
    Rule::say(&["{ORTE|PRTE} has lost communication with a remote daemon"], |found| {
        event(EventKind::NodeFailure, found)
    }),
    Rule::message(&["*** An error occurred in {word}", "*** MPI_ERR_{…}"]),
];

fn detail(detail: Detail) -> Option<Says> {
    Some(Detail { style: Some(&OPEN_MPI), ..detail }.into())
}
