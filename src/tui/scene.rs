//! What every view reads: the incident, the selected frame, and the answers to slow questions.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::source::SourceFile;
use crate::analysis::tree::Tree;
use crate::input::log::Excerpt;
use crate::model::{Address, Frame, Group, GroupKind, Incident, LogPlace, Process, Stack, Text, Thread, ThreadId};
use crate::render::words::{self, Headline};
use crate::resolve::Answer;

/// An incident, with all that takes a pass over its processes worked out beforehand.
pub struct Case {
    pub incident: Incident,
    /// Processes without frames, by signal, so that they can be selected too. A member's thread may not exist.
    stackless: Vec<Group>,
    pub headline: Option<Headline>,
    pub module_notes: Vec<String>,
    /// Why inputs could not be read.
    pub failures: Vec<String>,
    pub is_live: bool,
    /// The first threads whose process has a map, and that have registers: for views that have nothing of another.
    pub first_with_map: Option<ThreadId>,
    pub first_with_registers: Option<ThreadId>,
}

impl Case {
    pub fn new(incident: Incident, failures: Vec<String>, is_live: bool) -> Self {
        let mut by_signal: BTreeMap<_, Vec<ThreadId>> = BTreeMap::new();
        for (index, process) in incident.processes.iter().enumerate() {
            if process.threads.iter().all(|thread| thread.stack.frames.is_empty()) {
                by_signal.entry(process.signal()).or_default().push(ThreadId { process: index, thread: 0 });
            }
        }
        let group = |(signal, members): (_, Vec<ThreadId>)| {
            let facts = || members.iter().map(|id| &incident.processes[id.process].facts);
            let ranks = facts().filter_map(|facts| facts.rank).collect();
            let pids = facts().filter_map(|facts| facts.pid).collect();
            let (signature, stack) = Default::default();
            Group { kind: GroupKind::Ended, signal, signature, ranks, pids, members, stack, first_shared: 0 }
        };
        let stackless = by_signal.into_iter().map(group).collect();
        let (headline, module_notes) = (words::headline(&incident), words::module_notes(&incident));
        let first = |has: fn(&Process) -> bool| {
            let process = incident.processes.iter().position(has)?;
            Some(ThreadId {
                process,
                thread: incident.processes[process].crashed_thread().map_or(0, |(thread, _)| thread),
            })
        };
        let first_with_map = first(|process| !process.space.regions.is_empty());
        let first_with_registers = first(|process| process.threads.iter().any(|thread| thread.registers.is_some()));
        Self { incident, stackless, headline, module_notes, failures, is_live, first_with_map, first_with_registers }
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.incident.groups.iter().chain(&self.stackless)
    }

    pub fn group_count(&self) -> usize {
        self.incident.groups.len() + self.stackless.len()
    }

    pub fn group(&self, index: usize) -> Option<&Group> {
        self.groups().nth(index)
    }

    /// The index of a thread's group, and its index among the members.
    pub fn membership(&self, id: ThreadId) -> Option<(usize, usize)> {
        let position = |group: &Group| group.members.iter().position(|member| *member == id);
        self.groups().enumerate().find_map(|(index, group)| Some((index, position(group)?)))
    }

    /// Where a thread is first looked at: its crash frame, or else the user's own code or the call that it waits in.
    pub fn opening(&self, id: ThreadId) -> Place {
        let frame = self.incident.thread(id).and_then(|(_, thread)| {
            let stack = &thread.stack;
            // Frames of no family may lie inside that call too, in a library that is not known.
            stack.crash_frame.or(stack.app_frame.max(stack.waiting_call()))
        });
        Place { id, frame: frame.unwrap_or(0) }
    }

    /// The frame of thread `id` that matches `place`, so that ranks with one stack can be compared frame by frame.
    pub fn counterpart(&self, place: Place, id: ThreadId) -> Place {
        let stack = |id| self.incident.thread(id).map(|(_, thread)| Arc::as_ptr(&thread.stack));
        if stack(id) == stack(place.id) { Place { id, ..place } } else { self.opening(id) }
    }
}

/// A frame of a thread. Neither need exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub id: ThreadId,
    pub frame: usize,
}

/// A place in a log, as a key.
#[derive(Clone, PartialEq, Eq)]
pub struct Window(pub LogPlace);

impl Hash for Window {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.position.hash(hasher);
    }
}

/// A question that may take long, so the worker answers it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Query {
    Address { process: usize, address: Address },
    Source { file: Text, module: Option<Text> },
    Excerpt(Window),
    Tree { hide_internals: bool },
}

pub enum Found {
    Address(Box<Answer>),
    Source(SourceFile),
    Excerpt(Arc<Excerpt>),
    Tree(Arc<Tree>),
    /// Why there is no answer.
    Nothing(String),
}

pub enum Lookup<T> {
    Pending,
    Ready(T),
    Failed(String),
}

impl<T> Lookup<T> {
    pub fn ready(self) -> Option<T> {
        if let Self::Ready(value) = self { Some(value) } else { None }
    }
}

/// Views ask as they draw, so only what is on the screen is ever looked up.
#[derive(Default)]
struct Lookups {
    known: FxHashMap<Query, Found>,
    /// A rough measure of the memory that `known` holds.
    weight: usize,
    asked: RefCell<FxHashSet<Query>>,
    unsent: RefCell<Vec<Query>>,
}

pub struct Scene {
    pub case: Arc<Case>,
    pub place: Place,
    lookups: Lookups,
}

impl Scene {
    pub fn new(case: Arc<Case>) -> Self {
        let first = case.groups().find_map(|group| group.members.first().copied());
        let place = case.opening(first.unwrap_or(ThreadId { process: 0, thread: 0 }));
        Self { case, place, lookups: Lookups::default() }
    }

    pub fn incident(&self) -> &Incident {
        &self.case.incident
    }

    pub fn process(&self) -> Option<&Process> {
        self.incident().processes.get(self.place.id.process)
    }

    pub fn thread(&self) -> Option<&Thread> {
        self.process()?.threads.get(self.place.id.thread)
    }

    pub fn stack(&self) -> Option<&Arc<Stack>> {
        Some(&self.thread()?.stack)
    }

    pub fn frame(&self) -> Option<&Frame> {
        self.stack()?.frame(Some(self.place.frame))
    }

    /// The runtime address of the selected frame.
    pub fn address(&self) -> Option<Address> {
        self.thread()?.addresses.get(self.place.frame)
    }

    /// Where a frame was printed, or else where its process first reported trouble.
    pub fn log_place(&self, place: Place) -> Option<LogPlace> {
        let process = self.incident().processes.get(place.id.process)?;
        let printed =
            process.threads.get(place.id.thread).and_then(|thread| thread.positions.get(place.frame).copied());
        Some(LogPlace { source: process.facts.source.clone()?, position: printed.or(process.facts.position)? })
    }

    /// What lies at an address of the selected process.
    pub fn answer(&self, address: Address) -> Option<&Answer> {
        let query = Query::Address { process: self.place.id.process, address };
        self.look_up(query, |found| if let Found::Address(answer) = found { Some(&**answer) } else { None }).ready()
    }

    /// The source file of one of a frame's calls, and the line. None if the call has no line.
    pub fn source(&self, frame: &Frame, call: usize) -> Option<(Lookup<&SourceFile>, usize)> {
        let call = frame.calls.get(call)?;
        let line = call.line.filter(|&line| line > 0)? as usize;
        let module = frame.module.as_ref().and_then(|module| module.file.clone());
        let query = Query::Source { file: call.file.clone()?, module };
        Some((self.look_up(query, |found| if let Found::Source(file) = found { Some(file) } else { None }), line))
    }

    pub fn excerpt(&self, place: &LogPlace) -> Lookup<&Arc<Excerpt>> {
        let query = Query::Excerpt(Window(place.clone()));
        self.look_up(query, |found| if let Found::Excerpt(excerpt) = found { Some(excerpt) } else { None })
    }

    pub fn tree(&self, hide_internals: bool) -> Option<&Arc<Tree>> {
        let query = Query::Tree { hide_internals };
        self.look_up(query, |found| if let Found::Tree(tree) = found { Some(tree) } else { None }).ready()
    }

    fn look_up<'a, T>(&'a self, query: Query, pick: impl Fn(&'a Found) -> Option<T>) -> Lookup<T> {
        match self.lookups.known.get(&query) {
            Some(Found::Nothing(reason)) => Lookup::Failed(reason.clone()),
            Some(found) => pick(found).map_or(Lookup::Pending, Lookup::Ready),
            None => {
                if self.lookups.asked.borrow_mut().insert(query.clone()) {
                    self.lookups.unsent.borrow_mut().push(query);
                }
                Lookup::Pending
            }
        }
    }

    /// The questions that were asked since the last call.
    pub fn take_queries(&mut self) -> Vec<Query> {
        self.lookups.unsent.take()
    }

    pub fn learn(&mut self, answers: Vec<(Query, Found)>) {
        const MOST_WEIGHT: usize = 64_000;
        let lookups = &mut self.lookups;
        if lookups.weight > MOST_WEIGHT {
            // What is still on the screen is asked for again.
            lookups.known.clear();
            lookups.weight = 0;
        }
        for (query, found) in answers {
            lookups.asked.get_mut().remove(&query);
            lookups.weight += if matches!(found, Found::Address(_) | Found::Nothing(_)) { 1 } else { 1000 };
            lookups.known.insert(query, found);
        }
    }
}
