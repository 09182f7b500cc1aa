//! The LLVM and GNU output styles.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;

use super::answer::{Answer, Frame};
use super::request::{Kind, Request};
use super::{Arguments, Names, Style};
use crate::model::printable;

pub fn write(
    arguments: &Arguments,
    line: &str,
    request: Option<&Request>,
    answer: Answer,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    // perf tells this tool from GNU's by the echo of a line that is no request.
    let Some(request) = request else { return writeln!(out, "{}", printable(line)) };
    if arguments.addresses {
        write!(out, "{:#x}{}", request.address, if arguments.pretty_print { ": " } else { "\n" })?;
    }
    match (answer, request.kind) {
        (Answer::Code(frames), _) => {
            frames.iter().enumerate().try_for_each(|(depth, frame)| write_frame(frame, depth, arguments, out))?;
        }
        (Answer::Data { name, start, size }, _) => writeln!(out, "{}\n{start} {size}", or_unknown(&name))?,
        (_, Kind::Code) => write_frame(&Frame::default(), 0, arguments, out)?,
        (_, Kind::Data) => writeln!(out, "??\n0 0")?,
        (_, Kind::Frame) => writeln!(out, "??")?,
    }
    if arguments.output_style == Style::Llvm { writeln!(out) } else { Ok(()) }
}

fn write_frame(frame: &Frame, depth: usize, arguments: &Arguments, out: &mut Vec<u8>) -> io::Result<()> {
    if arguments.functions != Names::None {
        let (before, after) = match (arguments.pretty_print, depth) {
            (false, _) => ("", "\n"),
            (true, 0) => ("", " at "),
            (true, _) => (" (inlined by) ", " at "),
        };
        write!(out, "{before}{}{after}", or_unknown(&frame.name))?;
    }
    let Frame { line, column, discriminator, .. } = *frame;
    let file = or_unknown(&frame.file);
    match arguments.output_style {
        _ if arguments.verbose => return write_verbose(frame, arguments, out),
        Style::Gnu if discriminator != 0 => writeln!(out, "{file}:{line} (discriminator {discriminator})")?,
        Style::Gnu => writeln!(out, "{file}:{line}")?,
        _ => writeln!(out, "{file}:{line}:{column}")?,
    }
    out.write_all(frame.source.as_deref().unwrap_or_default().as_bytes())
}

fn write_verbose(frame: &Frame, arguments: &Arguments, out: &mut Vec<u8>) -> io::Result<()> {
    writeln!(out, "  Filename: {}", or_unknown(&frame.file))?;
    if frame.start_line != 0 {
        writeln!(out, "  Function start filename: {}", or_unknown(&frame.start_file))?;
        writeln!(out, "  Function start line: {}", frame.start_line)?;
    }
    if let Some(start) = frame.start_address.filter(|_| arguments.output_style == Style::Llvm) {
        writeln!(out, "  Function start address: {start:#x}")?;
    }
    writeln!(out, "  Line: {}\n  Column: {}", frame.line, frame.column)?;
    if frame.discriminator != 0 {
        writeln!(out, "  Discriminator: {}", frame.discriminator)?;
    }
    Ok(())
}

fn or_unknown(text: &Option<Arc<str>>) -> Cow<'_, str> {
    printable(text.as_deref().unwrap_or("??"))
}
