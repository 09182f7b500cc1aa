//! PSM and PSM2: one line, then glibc frames from the faulting instruction on.

use super::*;
use crate::input::log::record::Form;
use crate::model::Top;

static PSM: Style = Style { top: |stack| Top::Running(stack.stop.unwrap_or(0)), ..Style::new("PSM", Form::Glibc) };

pub static RULES: &[Rule] =
    &[Rule::say(&["{name}:{pid} terminated with signal {signal} at PC={pc} SP={x}.{ Backtrace:|}"], |found| {
        Some(Heading { command: found.text(Field::Name), ..heading(&PSM, Opens::Report, found) }.into())
    })];
