//! Colours of the plain-terminal output. The stream drops them where it is no terminal, or under `NO_COLOR`.

use std::fmt;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::model::{Class, printable};

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const ALARM: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
pub const SOURCE: Style = AnsiColor::Green.on_default();

pub fn of_class(class: Class) -> Style {
    match class {
        Class::Gpu | Class::GpuReserved => AnsiColor::Green.on_default().bold(),
        Class::Network | Class::Device => AnsiColor::Magenta.on_default().bold(),
        _ if class.is_shared_memory() => AnsiColor::Yellow.on_default().bold(),
        Class::Code | Class::Jit => AnsiColor::Blue.on_default(),
        Class::Heap | Class::Stack => AnsiColor::Cyan.on_default(),
        Class::NullPage | Class::Unmapped | Class::NonCanonical => AnsiColor::Red.on_default(),
        Class::Guard | Class::Reserved | Class::Kernel => FAINT,
        _ => PLAIN,
    }
}

/// Text from anywhere, made harmless, in a style. A width pads it on the right.
pub struct Painted<'a>(pub Style, pub &'a str);

impl fmt::Display for Painted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (style, text) = (self.0, printable(self.1));
        let padding = f.width().map_or(0, |width| width.saturating_sub(text.width()));
        write!(f, "{style}{text}{style:#}{:padding$}", "")
    }
}
