//! Makes one stack of a crash that was printed twice: by two handlers, by a logger, or by a debugger.
//!
//! Two printers' addresses for one frame differ by a load address, which is whole pages, and perhaps by one. So
//! stacks whose addresses agree within their pages, frame after frame, are the same.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::headings::Opened;
use super::processes::{Processes, agree};
use super::rows::FrameTable;
use super::stacks::{Shape, Shapes, Stack};
use crate::model::{AddressKind, ElfAddress, PrintedFrame, PrintedOffset, Top};

const STARTS_TRIED: usize = 8;
/// Bounds on the pairs that are tried.
const MOST_SHAPES: usize = 128;
const MOST_THREADS: usize = 2048;

/// Two shapes as one: for each frame, its index in the first and in the second.
struct Blend {
    shape: Rc<Shape>,
    sources: Vec<(Option<usize>, Option<usize>)>,
}

struct Fuser<'a> {
    stacks: Vec<Option<Stack>>,
    processes: &'a mut Processes,
    headings: &'a [Opened],
    shapes: &'a mut Shapes,
    table: &'a mut FrameTable,
    blends: FxHashMap<(*const Shape, *const Shape, bool), Option<Rc<Blend>>>,
}

/// `stacks` are in the order of the log.
pub fn fuse(
    stacks: Vec<Stack>,
    processes: &mut Processes,
    headings: &[Opened],
    shapes: &mut Shapes,
    table: &mut FrameTable,
) -> Vec<Stack> {
    let stacks = stacks.into_iter().map(Some).collect();
    let mut fuser = Fuser { stacks, processes, headings, shapes, table, blends: FxHashMap::default() };
    fuser.within_processes();
    fuser.across_processes();
    fuser.stacks.into_iter().flatten().collect()
}

impl Fuser<'_> {
    fn heading(&self, stack: &Stack) -> Option<&Opened> {
        stack.heading.map(|heading| &self.headings[heading as usize])
    }

    fn within_processes(&mut self) {
        let mut order =
            Vec::from_iter(self.stacks.iter().flatten().enumerate().map(|(index, stack)| (stack.process, index)));
        order.sort_unstable();
        for own in order.chunk_by(|a, b| a.0 == b.0).filter(|own| (2..=MOST_THREADS).contains(&own.len())) {
            for (place, &(_, second)) in own.iter().enumerate() {
                let _ = own[..place].iter().any(|&(_, first)| self.absorb(first, second));
            }
        }
    }

    /// Takes a later stack of the same process into an earlier one, if they are one thread's.
    fn absorb(&mut self, first: usize, second: usize) -> bool {
        let (Some(a), Some(b)) = (&self.stacks[first], &self.stacks[second]) else { return false };
        let (above_a, above_b) = (self.heading(a), self.heading(b));
        let fault_tid = self.processes.states[a.process as usize].fault.as_ref().and_then(|fault| fault.tid);
        let tid = |stack: &Stack, above: Option<&Opened>| {
            above.and_then(|above| above.tid).or(fault_tid.filter(|_| stack.crashed))
        };
        let thread = |above: Option<&Opened>| above?.thread;
        if above_a.into_iter().chain(above_b).any(Opened::is_labelled) || !agree(tid(a, above_a), tid(b, above_b)) {
            return false;
        }
        if a.shape.style.name != b.shape.style.name {
            return self.blend(first, second, false);
        }
        let second_is_whole = a.shape.frames.len() < b.shape.frames.len();
        if !agree(thread(above_a), thread(above_b))
            || !if second_is_whole { is_part_of(a, b) } else { is_part_of(b, a) }
        {
            return false;
        }
        let names_thread =
            |above: Option<&Opened>| above.is_some_and(|above| above.tid.is_some() || above.thread.is_some());
        let heading = if names_thread(above_b) && above_a.is_none_or(|above| above.tid.is_none()) {
            b.heading
        } else {
            a.heading.or(b.heading)
        };
        let crashed = a.crashed || b.crashed;
        if second_is_whole {
            self.stacks.swap(first, second);
        }
        self.stacks[second] = None;
        self.stacks[first] = self.stacks[first].take().map(|stack| Stack { heading, crashed, ..stack });
        true
    }

    /// A handler that names no process makes a process of its own, until its stack is found to be another's.
    fn across_processes(&mut self) {
        let mut groups: Vec<(Rc<Shape>, bool, Vec<usize>)> = Vec::new();
        let mut index = FxHashMap::default();
        for (place, stack) in self.stacks.iter().enumerate().filter_map(|(place, stack)| Some((place, stack.as_ref()?)))
        {
            let facts = &self.processes.all[stack.process as usize].facts;
            let is_named = facts.pid.is_some() || facts.rank.is_some();
            if (stack.crashed || !stack.shape.style.has_threads) && stack.shape.marks.iter().flatten().count() > 1 {
                let group = *index.entry((Rc::as_ptr(&stack.shape), is_named)).or_insert(groups.len());
                if group == groups.len() {
                    groups.push((stack.shape.clone(), is_named, Vec::new()));
                }
                groups[group].2.push(place);
            }
        }
        groups.truncate(MOST_SHAPES);
        for (place, (later, later_is_named, seconds)) in groups.iter().enumerate() {
            for (earlier, is_named, firsts) in &groups[..place] {
                let is_other_printer = earlier.style.name != later.style.name
                    || is_named != later_is_named && earlier.style.pc_comes_first;
                if is_other_printer
                    && !(*is_named && *later_is_named)
                    && let Some(blend) = self.blend_of(earlier, later, false)
                {
                    self.pair_up(&blend, (earlier, firsts), (later, seconds));
                }
            }
        }
    }

    /// Pairs by addresses where both printers give them, and else by order.
    fn pair_up(&mut self, blend: &Blend, firsts: (&Rc<Shape>, &[usize]), seconds: (&Rc<Shape>, &[usize])) {
        let live = |(shape, places): (&Rc<Shape>, &[usize])| {
            let stacks = places.iter().filter_map(|&place| Some((place, self.stacks[place].as_ref()?)));
            Vec::from_iter(stacks.filter(|(_, stack)| Rc::ptr_eq(&stack.shape, shape)))
        };
        let (firsts, seconds) = (live(firsts), live(seconds));
        let (Some((_, a)), Some((_, b))) = (firsts.first(), seconds.first()) else { return };
        let both = blend.sources.iter().filter_map(|(first, second)| first.zip(*second));
        let absolute = Vec::from_iter(
            both.filter(|&(first, second)| a.addresses.get(first).and(b.addresses.get(second)).is_some()),
        );
        let pages = |stack: &Stack, frames: &mut dyn Iterator<Item = usize>| {
            Vec::from_iter(frames.map(|frame| stack.addresses.get(frame).map(|address| address.0 >> 12)))
        };
        let channel =
            |stack: &Stack| absolute.is_empty().then(|| self.processes.states[stack.process as usize].channel);
        let mut waiting: FxHashMap<_, VecDeque<usize>> = FxHashMap::default();
        for (place, stack) in &firsts {
            waiting
                .entry((channel(stack), pages(stack, &mut absolute.iter().map(|pair| pair.0))))
                .or_default()
                .push_back(*place);
        }
        let differ =
            |stacks: &[(usize, &Stack)]| stacks.iter().any(|(_, stack)| stack.addresses != stacks[0].1.addresses);
        let is_ambiguous = absolute.is_empty() && firsts.len() > 1 && (differ(&seconds) || differ(&firsts));
        let mut pairs = Vec::new();
        for (second, stack) in &seconds {
            let queue = waiting.get_mut(&(channel(stack), pages(stack, &mut absolute.iter().map(|pair| pair.1))));
            pairs.extend(
                queue.and_then(|queue| queue.pop_front_if(|first| *first < *second)).map(|first| (first, *second)),
            );
        }
        for (first, second) in pairs {
            let process =
                |place: usize| self.stacks[place].as_ref().map(|stack| self.processes.survivor(stack.process));
            let Some((kept, other)) = process(first).zip(process(second)) else { continue };
            if kept != other && self.processes.could_be_one(kept, other) && self.blend(first, second, is_ambiguous) {
                self.processes.merge(kept, other);
            }
        }
    }

    fn blend(&mut self, first: usize, second: usize, is_ambiguous: bool) -> bool {
        let shape = |place: usize| self.stacks[place].as_ref().map(|stack| stack.shape.clone());
        let Some(blend) = shape(first).zip(shape(second)).and_then(|(a, b)| self.blend_of(&a, &b, is_ambiguous)) else {
            return false;
        };
        let Some((a, b)) = self.stacks[first].take().zip(self.stacks[second].take()) else { return false };
        let sources = || blend.sources.iter().copied();
        let address = |(first, second): (Option<usize>, Option<usize>)| {
            first.and_then(|frame| a.addresses.get(frame)).or_else(|| b.addresses.get(second?))
        };
        let position = |(first, second): (Option<usize>, Option<usize>)| {
            first.map(|frame| a.positions[frame]).or(second.map(|frame| b.positions[frame])).unwrap_or(0)
        };
        self.stacks[first] = Some(Stack {
            shape: blend.shape.clone(),
            addresses: sources().map(address).collect(),
            positions: sources().map(position).collect(),
            process: a.process,
            heading: a.heading.or(b.heading),
            crashed: a.crashed || b.crashed,
        });
        true
    }

    fn blend_of(&mut self, a: &Rc<Shape>, b: &Rc<Shape>, is_ambiguous: bool) -> Option<Rc<Blend>> {
        let key = (Rc::as_ptr(a), Rc::as_ptr(b), is_ambiguous);
        if let Some(known) = self.blends.get(&key) {
            return known.clone();
        }
        let blend = common_frames(a, b).map(|common| Rc::new(self.combine(a, b, &common, is_ambiguous)));
        self.blends.insert(key, blend.clone());
        blend
    }

    /// The first stack, with the frames and details that only the second has.
    fn combine(&mut self, a: &Shape, b: &Shape, common: &[(usize, usize)], is_ambiguous: bool) -> Blend {
        let mut sources = Vec::new();
        let (mut next_a, mut next_b) = (0, 0);
        for &(in_a, in_b) in common.iter().chain([&(a.frames.len(), b.frames.len())]) {
            // Where both have frames of their own, those are two handlers, or two guesses: the first's are kept.
            sources.extend((next_a..in_a).map(|frame| (Some(frame), None)));
            sources.extend((next_b..in_b).filter(|_| next_a == in_a).map(|frame| (None, Some(frame))));
            sources.extend((in_a < a.frames.len()).then_some((Some(in_a), Some(in_b))));
            (next_a, next_b) = (in_a + 1, in_b + 1);
        }
        let (mut frames, mut marks) = (Vec::new(), Vec::new());
        for &(in_a, in_b) in &sources {
            let first = in_a.map(|frame| (&*a.frames[frame], a.marks[frame]));
            let second = in_b.map(|frame| (&*b.frames[frame], b.marks[frame]));
            let Some((frame, mark)) = first.or(second) else { continue };
            let (mut frame, mark) =
                first.zip(second).map_or_else(|| (frame.clone(), mark), |(first, second)| both(first, second));
            frame.ambiguous |= is_ambiguous;
            frames.push(frame);
            marks.push(mark);
        }
        let moved = |frame: usize| sources.iter().position(|source| source.0 == Some(frame)).unwrap_or(0);
        let top = match a.top {
            Top::Running(frame) => Top::Running(moved(frame)),
            Top::Handler(guess) => Top::Handler(guess.map(moved)),
            Top::Unknown => Top::Unknown,
        };
        Blend { shape: Rc::new(a.with_frames(self.shapes.share(frames, self.table), top, marks)), sources }
    }
}

/// One frame from two printers' versions of it.
fn both(
    (a, a_mark): (&PrintedFrame, Option<u16>),
    (b, b_mark): (&PrintedFrame, Option<u16>),
) -> (PrintedFrame, Option<u16>) {
    let has_line = |frame: &PrintedFrame| frame.calls.first().is_some_and(|call| call.line.is_some());
    let is_named = |frame: &PrintedFrame| frame.calls.first().is_some_and(|call| call.function.is_some());
    let mut frame = PrintedFrame {
        module: a.module.clone().or_else(|| b.module.clone()),
        ambiguous: a.ambiguous || b.ambiguous,
        ..a.clone()
    };
    if is_named(b) && (!is_named(a) || has_line(b) && !has_line(a)) {
        (frame.calls, frame.symbol_offset, frame.from_dladdr) = (b.calls.clone(), None, false);
    }
    // UCX with BFD has an offset and nothing else: the address is the other's, and the offset must match that.
    if let (None, Some(PrintedOffset::Elf(offset)), Some((from, to))) = (&a.module, a.offset, a_mark.zip(b_mark)) {
        frame.offset =
            Some(PrintedOffset::Elf(ElfAddress(offset.0.wrapping_add(u64::from(to)).wrapping_sub(u64::from(from)))));
        frame.kind = if from == to && b.kind == AddressKind::Adjusted { AddressKind::Exact } else { b.kind };
        return (frame, b_mark);
    }
    (frame, a_mark)
}

/// The pairs of frames that two shapes have in common, if they are enough to prove one stack.
fn common_frames(a: &Shape, b: &Shape) -> Option<Vec<(usize, usize)>> {
    let slack = u16::from(a.style.callers != b.style.callers);
    let is_same =
        |in_a: usize, in_b: usize| a.marks[in_a].zip(b.marks[in_b]).is_some_and(|(a, b)| a.abs_diff(b) <= slack);
    // Handlers differ, so the common part starts near the top of one stack, and then has few gaps.
    let follow = |(mut in_a, mut in_b): (usize, usize)| {
        let mut common = vec![(in_a, in_b)];
        let steps = [(1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1)];
        let fits =
            |(in_a, in_b): &(usize, usize)| *in_a < a.marks.len() && *in_b < b.marks.len() && is_same(*in_a, *in_b);
        while let Some(next) = steps.iter().map(|(down_a, down_b)| (in_a + down_a, in_b + down_b)).find(fits) {
            (in_a, in_b) = next;
            common.push(next);
        }
        common
    };
    let top = match a.top {
        Top::Running(frame) | Top::Handler(Some(frame)) => frame + 1,
        Top::Handler(None) | Top::Unknown => 6,
    };
    let starts =
        (0..a.marks.len().min(top + 1)).flat_map(|in_a| (0..b.marks.len().min(16)).map(move |in_b| (in_a, in_b)));
    let common = starts
        .filter(|&(in_a, in_b)| is_same(in_a, in_b))
        .take(STARTS_TRIED)
        .map(follow)
        .reduce(|best, next| if next.len() > best.len() { next } else { best })?;
    let &(last_a, last_b) = common.last()?;
    let reaches_end = last_a + 2 >= a.marks.len() || last_b + 2 >= b.marks.len();
    (reaches_end && common.len() >= a.marks.len().min(b.marks.len()).min(3)).then_some(common)
}

/// Whether `part` is the top of `whole`, or, if it has no top, any stretch of it.
fn is_part_of(part: &Stack, whole: &Stack) -> bool {
    let frame = |stack: &Stack, frame: usize| {
        let function =
            stack.shape.frames[frame].calls.first().and_then(|call| Some((call.function.clone()?, call.line)));
        (stack.addresses.get(frame), function)
    };
    let (short, long) = (part.shape.frames.len(), whole.shape.frames.len());
    let is_at = |start: usize| (0..short).all(|index| frame(part, index) == frame(whole, start + index));
    (0..=if part.shape.is_headless && short < 16 { long - short } else { 0 }).any(is_at)
}
