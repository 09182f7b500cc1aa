//! One line of text for one address.

use std::io::{self, Write};

use super::rows::function_of;
use super::style::{self, FAINT, HEADING, PLAIN, Painted, SOURCE};
use super::words::process_name;
use crate::model::{Class, Named, OffsetBasis, Process, Status};
use crate::resolve::Answer;

/// `process` is named where the input has several.
pub fn write(answer: &Answer, process: Option<&Process>, colour: bool, out: &mut impl Write) -> io::Result<()> {
    let Answer { address, spot, frame } = answer;
    let paint = |style, text| Painted(if colour { style } else { PLAIN }, text);
    write!(out, "{address}  {}", paint(style::of_class(spot.class), spot.class.name()))?;
    match (frame.module_name().zip(frame.offset), &spot.owner) {
        (Some((module, (offset, _))), _) => write!(out, "  {}+{:#x}", paint(PLAIN, module), offset.0)?,
        (None, Some(owner)) => write!(out, "  {}", paint(PLAIN, owner))?,
        (None, None) => {}
    }
    for (index, call) in frame.calls.iter().enumerate() {
        out.write_all(if index == 0 { b"  " } else { b", inlined into " })?;
        match call.function.as_deref().filter(|_| call.line.is_some()) {
            Some(function) => write!(out, "{}", paint(HEADING, function))?,
            None => write!(out, "{}", Painted(if colour { HEADING } else { PLAIN }, &function_of(frame, index, true)))?,
        }
        if let Some((file, line)) = call.file.as_deref().zip(call.line) {
            write!(out, " at {}:{line}", paint(SOURCE, file))?;
        }
    }
    if frame.calls.is_empty() && spot.class != Class::Code {
        write!(out, "  {}", paint(FAINT, &spot.description))?;
    }
    frame.doubts().try_for_each(|doubt| write!(out, " [{doubt}]"))?;
    let is_assumed = frame.offset.is_some_and(|(_, basis)| basis == OffsetBasis::Assumed);
    match frame.module.as_ref().map(|module| module.status).filter(|_| is_assumed) {
        Some(Status::Missing) => out.write_all(b" [file missing, offset assumed]")?,
        Some(Status::Mismatch) => out.write_all(b" [file differs, offset assumed]")?,
        _ => {}
    }
    if let Some(process) = process {
        write!(out, "  in {}", Painted(PLAIN, &process_name(process)))?;
    }
    out.write_all(b"\n")
}
