//! The dialect-free vocabulary: what scanning finds in a log, and reassembly builds processes from.

use std::num::NonZeroU32;
use std::ops::Range;

use crate::input::maps::{Row as MapRow, Statistic};
use crate::model::{
    Access, Address, AddressKind, Arch, CapturedModule, Event, PrintedFrame, Registers, Signal, SignalInfo, Text, Top,
};

/// Which frames can belong to one stack. Dialects whose frames look alike share a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Glibc,
    /// `#N …`.
    Hash,
    /// `@ 0x…`.
    At,
    /// Known by the dialect's name.
    Own(&'static str),
}

/// How a kind of stack is to be understood.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// Styles of one dialect share their name.
    pub name: &'static str,
    pub form: Form,
    /// What the addresses of callers are.
    pub callers: AddressKind,
    pub top: fn(&Printout) -> Top,
    /// With [`Top::Running`], whether that frame's address is the instruction itself.
    pub top_is_exact: bool,
    /// A process prints a stack for each thread or each error, and not just one.
    pub has_threads: bool,
    /// A stack that has lost its heading is still a crash.
    pub is_fatal: bool,
    /// Other dialects print the same frames, so any heading of the same form can claim them.
    pub is_generic: bool,
    pub outermost_first: bool,
    /// The first frame, if it is exact, belongs where `top` says.
    pub pc_comes_first: bool,
    /// A stack whose first number is higher has lost its top.
    pub first_number: u32,
    pub inlining: Inlining,
    /// The printer stops at this many frames.
    pub most_frames: Option<usize>,
}

/// How a printer shows that one function was inlined into the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlining {
    NotShown,
    RepeatsAddress,
    OmitsAddress,
}

impl Style {
    /// Return addresses, innermost first, from a program that may not have crashed.
    pub const fn new(name: &'static str, form: Form) -> Self {
        Self {
            name,
            form,
            callers: AddressKind::Return,
            top: |_| Top::Running(0),
            top_is_exact: true,
            has_threads: false,
            is_fatal: false,
            is_generic: false,
            outermost_first: false,
            pc_comes_first: false,
            first_number: 0,
            inlining: Inlining::NotShown,
            most_frames: None,
        }
    }
}

/// A whole stack, innermost first, for a style to find its top in.
pub struct Printout<'a> {
    pub frames: &'a [&'a PrintedFrame],
    pub addresses: &'a [Option<u64>],
    /// The frame whose address the banner gave as the faulting instruction.
    pub stop: Option<usize>,
    /// `None` where the banner is missing.
    pub has_signal: Option<bool>,
}

impl Printout<'_> {
    pub fn function(&self, frame: usize) -> &str {
        let call = self.frames.get(frame).and_then(|frame| frame.calls.last());
        call.and_then(|call| call.function.as_deref()).unwrap_or("")
    }

    pub fn module(&self, frame: usize) -> &str {
        crate::model::basename(self.frames.get(frame).and_then(|frame| frame.module.as_deref()).unwrap_or(""))
    }

    /// The trampoline is a frame of the C library that no exported symbol covers.
    pub fn may_be_trampoline(&self, frame: usize) -> bool {
        let is_system = ["libpthread", "libc.", "libc-"].iter().any(|name| self.module(frame).starts_with(name));
        is_system && self.function(frame).is_empty() && frame + 1 < self.frames.len()
    }

    /// The first frame that `is_handler` does not hold for.
    pub fn first_after(&self, is_handler: impl Fn(usize) -> bool) -> Option<usize> {
        (0..self.frames.len()).find(|&frame| !is_handler(frame))
    }
}

/// An index into [`Batch::hosts`], and after that into reassembly's own list.
pub type HostId = u32;

/// The stream that a line came through, as its prefixes tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stream {
    pub rank: Option<u32>,
    pub pid: Option<u32>,
    pub host: Option<HostId>,
    pub label: Option<NonZeroU32>,
}

impl Stream {
    /// Whether one process writes to it.
    pub fn is_private(&self) -> bool {
        self.rank.is_some() || self.pid.is_some()
    }
}

/// The process that a line names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Who {
    pub host: Option<HostId>,
    pub pid: Option<u32>,
    pub rank: Option<u32>,
}

pub struct Record {
    pub position: u64,
    pub length: u32,
    pub stream: Stream,
    pub who: Who,
    pub says: Says,
}

impl Record {
    pub fn span(&self) -> Range<u64> {
        self.position..self.position + u64::from(self.length)
    }
}

pub enum Says {
    Heading(Box<Heading>),
    Detail(Box<Detail>),
    Frame(Sighting),
    /// The faulting instruction, named apart from the stack.
    Stop(Sighting),
    /// More about the frame before: its source line, its module or its build id.
    Addition(u32),
    /// Open MPI writes a frame's number first, and the frame itself in another write.
    Slot(Option<u32>),
    /// The report of this form is over.
    End(Form),
    /// A map follows.
    MapStart(Option<Text>),
    Mapping(Box<MapRow>),
    Statistic(Statistic),
    Module(Box<CapturedModule>),
    Register(&'static str, u64),
    /// Last words. The number tells kinds of message apart.
    Message(Text, u16),
    /// The rest of the message before.
    MessageGoesOn(Text),
    Event(Box<Event>),
    /// The signal or status that belongs to the event before.
    EventGoesOn(Box<Event>),
    /// It looks like part of a trace, but no dialect reads it.
    Unclear,
    /// It is known, and tells nothing new.
    Nothing,
}

/// One frame at one address.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// An index into [`Batch::frames`].
    pub frame: u32,
    pub address: Option<u64>,
    pub number: Option<u32>,
    /// Its dialect marks it as the first of a stack.
    pub is_first: bool,
    /// For a doubtful frame: no unknown word stands before it on its line, or after it.
    pub starts_line: bool,
    pub ends_line: bool,
}

/// A frame as a dialect read it.
#[derive(Clone)]
pub struct Reading {
    pub frame: PrintedFrame,
    pub style: &'static Style,
    /// Ordinary output can look like it, so it counts only next to other frames.
    pub is_doubtful: bool,
}

/// What a heading announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opens {
    /// A process reports a signal or a fatal error. Its stack may follow.
    Report,
    /// A debugger turns to a process.
    Process,
    /// A stack follows.
    Stack,
    /// The stack of the thread that crashed follows.
    CrashedStack,
}

/// A banner, or the line above a stack.
#[derive(Clone, Debug)]
pub struct Heading {
    pub style: &'static Style,
    pub opens: Opens,
    pub signal: Option<SignalInfo>,
    pub message: Option<Text>,
    pub command: Option<Text>,
    pub tid: Option<u32>,
    /// The printer's own number or handle for the thread.
    pub thread: Option<u64>,
    pub name: Option<Text>,
    pub label: Option<Text>,
    /// The faulting instruction.
    pub pc: Option<u64>,
    pub registers: Option<Box<Registers>>,
    /// The one frame of a report that is a single line.
    pub frame: Option<Box<PrintedFrame>>,
}

impl Heading {
    pub fn new(style: &'static Style, opens: Opens) -> Self {
        Self {
            style,
            opens,
            signal: None,
            message: None,
            command: None,
            tid: None,
            thread: None,
            name: None,
            label: None,
            pc: None,
            registers: None,
            frame: None,
        }
    }
}

impl From<Heading> for Says {
    fn from(heading: Heading) -> Self {
        Self::Heading(Box::new(heading))
    }
}

/// More about the process that reported last.
#[derive(Clone, Debug, Default)]
pub struct Detail {
    pub signal: Option<Signal>,
    pub code: Option<i32>,
    pub fault: Option<Address>,
    pub access: Option<Access>,
    /// The thread that took the signal.
    pub tid: Option<u32>,
    pub arch: Option<Arch>,
    /// The style to assume if no report is open.
    pub style: Option<&'static Style>,
}

impl From<Detail> for Says {
    fn from(detail: Detail) -> Self {
        Self::Detail(Box::new(detail))
    }
}

/// The records of one block of a log, in order, and what they refer to.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Record>,
    pub frames: Vec<Reading>,
    pub hosts: Vec<Text>,
    /// Where wrapped lines were first put together again.
    pub rejoined: Option<u64>,
    pub newlines: u64,
    /// The first [`Says::Unclear`]: how many of the newlines come before it, and its text.
    pub first_unclear: Option<(u64, Text)>,
}
