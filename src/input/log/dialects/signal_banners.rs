//! Handlers that announce a signal in their own words, and leave the stack to glibc or gdb: X-Midas, Ruby, HPE MPT, Go.

use super::*;
use crate::input::log::record::{Detail, Form};
use crate::model::Top;

static HANDLER: Style = Style { top: |_| Top::Handler(None), ..Style::new("signal handler", Form::Glibc) };
static MPT: Style = Style {
    has_threads: true,
    inlining: crate::input::log::record::Inlining::OmitsAddress,
    ..Style::new("gdb", Form::Hash)
};
static GO: Style = Style::new("Go", Form::Own("Go"));

pub static RULES: &[Rule] = &[
    Rule::say(&["Traceback and error information for X-Midas process {pid}"], |found| report(&HANDLER, found)),
    Rule::say(&["Terminated with signal {signal}: {description}"], |found| {
        Some(Detail { signal: found.signal(), ..Detail::default() }.into())
    })
    .near_dialect(),
    Rule::say(&["[BUG] {description}{ at {fault}|}"], |found| report(&HANDLER, found)),
    Rule::say(&["MPT ERROR: Rank {n}(g:{rank}) received signal {signal}({n})"], |found| report(&MPT, found)),
    Rule::say(&["[signal {0x{start}|{signal}: {*}} code={bits} addr={fault} pc={address}]"], |found| {
        let signal = found.signal().or_else(|| crate::model::Signal::from_number(found.hex(Field::Start)?))?;
        let code = found.hex(Field::Code).map(|code| code as i32);
        let signal = Some(SignalInfo { code, address: found.address(Field::Fault), ..SignalInfo::of(signal) });
        Some(Heading { signal, frame: Some(Box::default()), ..heading(&GO, Opens::Report, found) }.into())
    }),
];
