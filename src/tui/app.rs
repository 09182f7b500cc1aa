//! The whole state, and how input and the worker's replies change it. Nothing here needs a terminal.

use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::canvas::{Canvas, Target};
use super::desk::Desk;
use super::keys::{self, Action};
use super::list::{Filter, Motion};
use super::prompt::{Prompt, Purpose, address_in};
use super::scene::Case;
use super::sheet::Sheet;
use super::views::{Link, Tab};
use super::worker::{Job, Reply};
use super::{chrome, frames, theme};
use crate::input::Failure;
use crate::model::{counted, printable};

/// What the app needs from the world outside.
pub enum Effect {
    Job(Job),
    Copy(String),
    Edit(PathBuf, usize),
    Redraw,
    Suspend,
}

/// How far the worker has come.
pub struct Step {
    pub what: String,
    pub done: u64,
    pub total: Option<u64>,
}

/// What the worker is doing.
#[derive(Default)]
pub struct Work {
    jobs: usize,
    pub step: Option<Step>,
    /// How many ticks it has been busy for.
    pub ticks: usize,
}

/// A job that the user asked for.
#[derive(PartialEq)]
enum Errand {
    Resolving,
    Saving,
}

/// A line in the footer, until the next key.
pub struct Notice {
    pub text: String,
    pub is_complaint: bool,
}

pub struct App {
    /// None until the inputs are read.
    pub desk: Option<Desk>,
    pub prompt: Option<Prompt>,
    pub notice: Option<Notice>,
    pub work: Work,
    pub failures: Vec<Failure>,
    pub has_quit: bool,
    has_color: bool,
    errand: Option<Errand>,
    effects: Vec<Effect>,
    /// From the last drawing.
    targets: Vec<(Rect, Target)>,
}

impl App {
    /// An app that waits for the reply to a `Job::Read`.
    pub fn new(has_color: bool) -> Self {
        let (desk, prompt, notice, failures, effects, targets) = Default::default();
        let work = Work { jobs: 1, ..Work::default() };
        Self { desk, prompt, notice, work, failures, has_quit: false, has_color, errand: None, effects, targets }
    }

    pub fn is_busy(&self) -> bool {
        self.work.jobs > 0
    }

    pub fn advance(&mut self, step: Option<Step>, has_ticked: bool) {
        self.work.step = step.or(self.work.step.take());
        self.work.ticks += usize::from(has_ticked);
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        if let Some(queries) =
            self.desk.as_mut().map(|desk| desk.scene.take_queries()).filter(|queries| !queries.is_empty())
        {
            self.start(Job::LookUp(queries));
        }
        std::mem::take(&mut self.effects)
    }

    /// Lookups queue up, but of the other jobs there is one at a time: a held key must not stop a live job again and again.
    fn start(&mut self, job: Job) {
        if !matches!(job, Job::LookUp(_)) {
            if self.errand.is_some() {
                return self.complain("Still at work. Try again in a moment.");
            }
            self.errand = Some(if matches!(job, Job::Save { .. }) { Errand::Saving } else { Errand::Resolving });
        }
        self.work.jobs += 1;
        self.effects.push(Effect::Job(job));
    }

    fn say(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_complaint: false });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_complaint: true });
    }

    pub fn draw(&mut self, canvas: &mut Canvas) {
        chrome::draw(self, canvas);
        self.targets = std::mem::take(&mut canvas.targets);
        if !self.has_color {
            theme::remove_color(&mut canvas.buffer);
        }
    }

    pub fn reply(&mut self, reply: Reply) {
        self.work = Work { jobs: self.work.jobs.saturating_sub(1), ..Work::default() };
        if !matches!(reply, Reply::Found(_)) {
            self.errand = None;
        }
        match reply {
            Reply::Read(case, failures) if self.desk.is_none() => {
                (self.has_quit, self.failures) = (case.is_none(), failures);
                self.desk = case.map(Desk::new);
            }
            Reply::Read(Some(case), _) => self.renew(case, "Refreshed.".into()),
            Reply::Read(None, failures) => {
                let why = failures.first().map_or("no process is left".into(), Failure::to_string);
                self.complain(format!("Not refreshed: {why}"));
            }
            Reply::Resolved(case, effect) => self.renew(case, effect),
            Reply::Found(answers) => {
                if let Some(desk) = &mut self.desk {
                    desk.scene.learn(answers);
                }
            }
            Reply::Exists(path) => self.prompt = Some(Prompt::new(Purpose::Replace, &path.to_string_lossy())),
            Reply::Done(text) => self.say(text),
            Reply::Failed(text) => self.complain(text),
        }
    }

    fn renew(&mut self, case: Arc<Case>, effect: String) {
        self.desk = self.desk.take().map(|desk| desk.renewed(case));
        self.say(effect);
    }

    pub fn input(&mut self, event: &Event) {
        match event {
            // That is how Esc and a letter arrive when a slow link delivers them together.
            Event::Key(KeyEvent { code: letter @ KeyCode::Char(_), modifiers, .. })
                if modifiers.contains(KeyModifiers::ALT) =>
            {
                self.key(KeyCode::Esc.into());
                self.key(KeyEvent::new(*letter, *modifiers - KeyModifiers::ALT));
            }
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(*key),
            Event::Mouse(mouse) => self.mouse(*mouse),
            Event::Paste(_) if self.desk.is_some() => {
                self.prompt.get_or_insert_with(|| Prompt::new(Purpose::Address, ""));
                self.edit_prompt(event);
            }
            _ => {}
        }
    }

    fn key(&mut self, key: KeyEvent) {
        self.notice = None;
        let action = keys::action(key, self.desk.as_ref().map_or(Tab::Overview, |desk| desk.tab));
        let is_global = matches!(action, Some(Action::Interrupt | Action::Suspend | Action::Redraw));
        let Some(prompt) = self.prompt.as_mut().filter(|_| !is_global) else {
            return action.into_iter().for_each(|action| self.act(action));
        };
        let is_filter = prompt.purpose == Purpose::Filter;
        match key.code {
            KeyCode::Enter => self.submit(),
            KeyCode::Esc => {
                self.prompt = None;
                self.desk.iter_mut().filter(|_| is_filter).for_each(|desk| desk.filter(Filter::default()));
            }
            KeyCode::Tab => prompt.complete(),
            KeyCode::Up | KeyCode::Down if is_filter => action.into_iter().for_each(|action| self.act(action)),
            _ => self.edit_prompt(&Event::Key(key)),
        }
    }

    fn edit_prompt(&mut self, event: &Event) {
        let (Some(prompt), Some(desk)) = (&mut self.prompt, &mut self.desk) else { return };
        let before = prompt.text().to_owned();
        prompt.edit(event);
        if prompt.purpose == Purpose::Filter && prompt.text() != before {
            desk.filter(Filter::new(prompt.text()));
        }
    }

    fn submit(&mut self) {
        let (Some(prompt), Some(desk)) = (self.prompt.take(), &mut self.desk) else { return };
        match prompt.purpose {
            _ if prompt.text().trim().is_empty() => {}
            Purpose::Filter => {}
            Purpose::Address => {
                match address_in(prompt.text(), desk.scene.thread().and_then(|thread| thread.registers.as_deref())) {
                    Some(address) => desk.go(Link::Map(address)),
                    None => self.complain(format!(
                        "Expected an address in hex, such as 0x7f31a2c0514c, not: {}",
                        prompt.text()
                    )),
                }
            }
            Purpose::Folder => self.start(Job::AddFolder(prompt.path())),
            Purpose::Save | Purpose::Replace => {
                self.start(Job::Save { path: prompt.path(), replace: prompt.purpose == Purpose::Replace });
            }
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let mut under =
            self.targets.iter().rev().filter(|(area, _)| area.contains(position)).map(|(_, target)| *target);
        let notches = match mouse.kind {
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::Down(MouseButton::Left) => {
                let target = under.next();
                (self.notice, self.prompt) = (None, None);
                let action = self.desk.as_mut().zip(target).and_then(|(desk, target)| desk.click(target));
                return action.into_iter().for_each(|action| self.act(action));
            }
            _ => return,
        };
        let pane = under.find_map(|target| if let Target::Pane(pane, _) = target { Some(pane) } else { None });
        if let (Some(desk), Some(pane)) = (&mut self.desk, pane.filter(|_| self.prompt.is_none())) {
            desk.click(Target::Pane(pane, None));
        }
        self.act(Action::Move(Motion::Wheel(notches)));
    }

    fn act(&mut self, action: Action) {
        let desk = match (action, &mut self.desk) {
            (Action::Redraw, _) => return self.effects.push(Effect::Redraw),
            (Action::Suspend, _) => return self.effects.push(Effect::Suspend),
            // As in a pager, q first closes what lies on top.
            (Action::Quit | Action::Help, Some(desk)) if desk.sheet.is_some() => return desk.sheet = None,
            (Action::Quit, _) if self.errand == Some(Errand::Saving) => {
                return self.complain("The report is still being saved. Ctrl-C quits without it.");
            }
            (Action::Quit | Action::Interrupt, _) => return self.has_quit = true,
            (_, Some(desk)) => desk,
            (_, None) => return,
        };
        match action {
            Action::Help => desk.sheet = Some(Sheet::help(desk.tab)),
            Action::Warnings => desk.sheet = Some(Sheet::warnings(&desk.scene.case)),
            Action::Filter if desk.can_filter() => {
                desk.filter(Filter::default());
                self.prompt = Some(Prompt::new(Purpose::Filter, ""));
            }
            Action::Filter => self.complain("There is no list to filter here."),
            Action::GoTo => self.prompt = Some(Prompt::new(Purpose::Address, "")),
            Action::AddFolder => self.prompt = Some(Prompt::new(Purpose::Folder, "")),
            Action::Save => self.prompt = Some(Prompt::new(Purpose::Save, "faultmap-report.md")),
            Action::Refresh if desk.scene.case.is_live => self.start(Job::Read),
            Action::Refresh => self.complain("Only a live process can be refreshed."),
            Action::Edit => match desk.source_line() {
                Some((path, line)) => self.effects.push(Effect::Edit(path, line)),
                None => self.complain("No source file to open here. For a moved tree, pass --source-map OLD=NEW."),
            },
            Action::Copy => {
                let text = desk.selected_text();
                self.copy(text.as_deref().unwrap_or_default());
            }
            Action::CopyStack => {
                let text = desk.scene.thread().map(frames::stack_text);
                self.copy(text.as_deref().unwrap_or_default());
            }
            _ => desk.act(action).err().into_iter().for_each(|why| self.complain(why)),
        }
    }

    fn copy(&mut self, text: &str) {
        /// Terminals drop longer sequences without a word.
        const MOST_BYTES: usize = 74_000;
        let mut room = MOST_BYTES;
        let fits = |line: &std::borrow::Cow<str>| room.checked_sub(line.len() + 1).map(|left| room = left).is_some();
        let lines: Vec<_> = text.lines().map(printable).take_while(fits).collect();
        match (&lines[..], text.lines().count()) {
            ([], _) => return self.complain("Nothing to copy here."),
            ([line], 1) => self.say(format!("Copied: {line}")),
            (_, all) if all == lines.len() => self.say(format!("Copied {}.", counted(all, "line"))),
            (_, all) => self.say(format!("Copied the first {} of {all} lines. Press w to save all.", lines.len())),
        }
        self.effects.push(Effect::Copy(lines.join("\n")));
    }
}
