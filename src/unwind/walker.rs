//! The walk from frame to frame, and the reasons why it ends.

use std::sync::Arc;

use faultmap_symbols::UnwindRow;
use rustc_hash::FxHashMap;

use super::cfi::{self, Failure};
use super::code::{Before, Rules, Sites};
use super::guess::Guesser;
use super::window::Window;
use super::{COMPLETE, WalkedFrame};
use crate::machine::cpu::Chain;
use crate::machine::signal_frame::SignalFrame;
use crate::model::{Address, AddressKind, FoundBy, Registers};

/// Eight times what a default stack can hold.
const MOST_FRAMES: usize = 1 << 22;
/// Steps that do not go up the stack are sound where a thread changes stacks, which it does only a few times.
const MOST_DESCENTS: usize = 64;
/// Frames in a row that share one stack pointer: a leaf, and a stub or two.
const MOST_LEVEL: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Outermost,
    ZeroReturnAddress,
    NoRegisters,
    NoStack,
    NoFile,
    NoTables,
    NotCode,
    BrokenRules,
    Loop,
    TooDeep,
    /// It reached the outermost frame, but past a module without a file.
    OutermostPastMissing,
    /// The same, past a return address that is not in code.
    OutermostPastDamage,
    Planted,
}

impl End {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Outermost => COMPLETE,
            Self::ZeroReturnAddress => "reached a return address of zero",
            Self::NoRegisters => "the thread's registers are not known",
            Self::NoStack => "the rest of the stack was not saved, or the stack pointer is corrupt",
            Self::NoFile => {
                "a module's file is missing or is another build, so frames from there on are guessed or lost"
            }
            Self::NoTables => "the code has no unwind tables, and no further caller could be guessed",
            Self::NotCode => "the last address is not in code: the stack may be overwritten",
            Self::BrokenRules => "the unwind tables could not be applied, and no further caller could be guessed",
            Self::Loop => "the stack loops",
            Self::TooDeep => "reached the limit of 4,194,304 frames",
            Self::OutermostPastDamage => {
                "reached the outermost frame by guessing past an address that is not in code: the stack may be overwritten"
            }
            Self::Planted => "the last address is a function's start, not a return address: a coroutine may begin here",
            Self::OutermostPastMissing => {
                "reached the outermost frame by guessing past a module whose file is missing or is another build"
            }
        }
    }
}

/// One frame's registers, and how they were found.
pub struct Step {
    pub registers: Registers,
    pub kind: AddressKind,
    pub found_by: FoundBy,
}

/// A signal frame on the stack.
pub struct Interruption {
    /// The index of the frame that the signal interrupted.
    pub frame: usize,
    pub saved: SignalFrame,
}

pub struct Walker<'a> {
    pub sites: Sites<'a>,
    pub frames: Vec<WalkedFrame>,
    /// Innermost first.
    pub interruptions: Vec<Interruption>,
    stack: Window<'a>,
    guesser: Guesser,
    /// The weakest evidence that the walk has rested on so far.
    guess: Option<FoundBy>,
    passed_missing_file: bool,
    passed_damage: bool,
    descents: usize,
}

impl<'a> Walker<'a> {
    pub fn new(sites: Sites<'a>) -> Self {
        Self {
            stack: Window::new(sites.memory, sites.arch.word_size()),
            sites,
            frames: Vec::new(),
            interruptions: Vec::new(),
            guesser: Guesser::default(),
            guess: None,
            passed_missing_file: false,
            passed_damage: false,
            descents: 0,
        }
    }

    pub fn run(&mut self, registers: &Registers) -> End {
        match self.walk(registers) {
            End::Outermost | End::ZeroReturnAddress if self.passed_damage => End::OutermostPastDamage,
            End::Outermost | End::ZeroReturnAddress if self.passed_missing_file => End::OutermostPastMissing,
            // ppc64le's ABI has no other way to end a stack.
            End::ZeroReturnAddress if matches!(self.sites.cpu.chain, Chain::BackChain) => End::Outermost,
            End::NoTables | End::NotCode | End::BrokenRules if self.passed_missing_file => End::NoFile,
            end => end,
        }
    }

    fn walk(&mut self, registers: &Registers) -> End {
        // Recursion meets the same few addresses again and again: these are found without taking a lock.
        let mut seen: FxHashMap<(Address, AddressKind), Arc<Rules>> = FxHashMap::default();
        let mut step = Step { registers: registers.clone(), kind: AddressKind::Exact, found_by: FoundBy::Registers };
        loop {
            let Some(address) = step.registers.pc() else { return End::NoRegisters };
            if matches!(step.found_by, FoundBy::FramePointer | FoundBy::Scan) {
                self.guess = self.guess.max(Some(step.found_by));
            }
            let (found_by, sp) = (self.guess.unwrap_or(step.found_by), step.registers.sp());
            self.frames.push(WalkedFrame { address, kind: step.kind, found_by, sp, is_trampoline: false });

            let rules = seen.entry((address, step.kind)).or_insert_with(|| self.sites.rules(address, step.kind));
            if let Err(end) = self.advance(&mut step, address, rules).and_then(|()| self.check_progress(&step)) {
                return end;
            }
        }
    }

    /// Moves `step` on to the caller. A deep stack has a million frames, so the usual step copies no registers.
    fn advance(&mut self, step: &mut Step, address: Address, rules: &Rules) -> Result<(), End> {
        let sp = step.registers.sp().ok_or(End::NoRegisters)?;
        let memory = self.sites.memory;
        if let Some(trampoline) = rules.trampoline {
            self.mark_trampoline();
            *step = self.resume(SignalFrame::read(trampoline, sp, memory).ok_or(End::NoStack)?);
            return Ok(());
        }
        let end = match &rules.row {
            Some(_) if rules.follows_clone && step.registers.named(self.sites.cpu.result) == Some(0) => {
                return Err(End::Outermost);
            }
            Some(row) => match self.by_tables(step, row) {
                Ok(()) => return Ok(()),
                Err(Failure::Outermost) => return Err(End::Outermost),
                Err(Failure::Unreadable) => End::NoStack,
                Err(Failure::Unusable) => End::BrokenRules,
            },
            None if !self.sites.is_code(address) => {
                self.passed_damage |= step.kind == AddressKind::Return;
                End::NotCode
            }
            None if step.kind == AddressKind::Return && self.is_planted(address) => {
                self.last_frame(|frame| frame.kind = AddressKind::Exact);
                return Err(End::Planted);
            }
            None => {
                self.passed_missing_file |= self.sites.lacks_file(address);
                if let Some(saved) = SignalFrame::recognise(self.sites.arch, sp, memory) {
                    self.mark_trampoline();
                    *step = self.resume(saved);
                    return Ok(());
                }
                End::NoTables
            }
        };
        *step = self.guesser.caller(&self.sites, &mut self.stack, step).ok_or_else(|| {
            let has_stack = self.stack.word(sp.0).is_some();
            if has_stack { end } else { End::NoStack }
        })?;
        Ok(())
    }

    fn by_tables(&mut self, step: &mut Step, row: &UnwindRow) -> Result<(), Failure> {
        // A guess leaves registers uncertain, so what rests on it must look right too.
        let fallback = self.guess.map(|_| Box::new(step.registers.clone()));
        cfi::step(row, &mut step.registers, &mut self.stack)?;
        if row.is_signal_frame {
            self.mark_trampoline();
            (step.kind, step.found_by) = (AddressKind::Exact, FoundBy::SignalFrame);
            return Ok(());
        }
        let pc = self.sites.strip_pc(&mut step.registers);
        if let Some(registers) = fallback.filter(|_| pc.0 != 0 && self.sites.before(pc) == Before::NoCall) {
            step.registers = *registers;
            return Err(Failure::Unusable);
        }
        (step.kind, step.found_by) = (AddressKind::Return, FoundBy::Cfi);
        Ok(())
    }

    /// `makecontext` puts a function's own address where the return address goes.
    fn is_planted(&self, address: Address) -> bool {
        self.sites.function(address).is_some_and(|function| function.start == address)
            && self.sites.before(address) == Before::NoCall
    }

    /// Nothing called the trampoline, so its address is the instruction itself.
    fn mark_trampoline(&mut self) {
        self.last_frame(|frame| (frame.is_trampoline, frame.kind) = (true, AddressKind::Exact));
    }

    fn last_frame(&mut self, change: impl FnOnce(&mut WalkedFrame)) {
        self.frames.last_mut().map(change);
    }

    fn resume(&mut self, saved: SignalFrame) -> Step {
        let registers = saved.registers.clone();
        self.interruptions.push(Interruption { frame: self.frames.len(), saved });
        Step { registers, kind: AddressKind::Exact, found_by: FoundBy::SignalFrame }
    }

    fn check_progress(&mut self, caller: &Step) -> Result<(), End> {
        let (pc, sp) = (caller.registers.pc(), caller.registers.sp());
        if caller.kind == AddressKind::Return && pc == Some(Address(0)) {
            return Err(End::ZeroReturnAddress);
        }
        if self.frames.len() >= MOST_FRAMES {
            return Err(End::TooDeep);
        }
        let is_same = |frame: &WalkedFrame| Some(frame.address) == pc && frame.sp == sp;
        let loops = match sp.cmp(&self.frames.last().and_then(|frame| frame.sp)) {
            std::cmp::Ordering::Greater => false,
            std::cmp::Ordering::Equal => {
                let mut level = self.frames.iter().rev().take_while(|frame| frame.sp == sp);
                level.clone().count() >= MOST_LEVEL || level.any(is_same)
            }
            std::cmp::Ordering::Less => {
                self.descents += 1;
                self.descents > MOST_DESCENTS || self.frames.iter().any(is_same)
            }
        };
        if loops { Err(End::Loop) } else { Ok(()) }
    }
}
