//! The views of one incident, and the ways between them.

use std::path::PathBuf;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::canvas::{Canvas, Target};
use super::keys::{Action, Binding};
use super::list::{Filter, List};
use super::scene::{Case, Place, Scene};
use super::sheet::Sheet;
use super::views::{Link, Outcome, Tab, View, Views};
use crate::model::{Incident, ThreadId};

pub struct Desk {
    pub scene: Scene,
    pub tab: Tab,
    pub sheet: Option<Sheet>,
    views: Views,
    /// Where links were followed from, for Esc.
    history: Vec<(Tab, Place)>,
}

impl Desk {
    pub fn new(case: Arc<Case>) -> Self {
        let scene = Scene::new(case);
        let Incident { findings, groups, events, .. } = scene.incident();
        let is_bare_map =
            scene.process().is_some_and(|process| process.signal().is_none() && !process.space.regions.is_empty())
                && groups.is_empty()
                && findings.is_empty()
                && events.is_empty();
        let tab = if is_bare_map { Tab::Map } else { Tab::Overview };
        Self { views: Views::new(&scene), scene, tab, sheet: None, history: Vec::new() }
    }

    /// The same view of the same thread, in an incident that was read or resolved again.
    pub fn renewed(self, case: Arc<Case>) -> Self {
        let mut scene = Scene::new(case);
        if let Some(id) = counterpart(&self.scene, scene.incident()) {
            let is_same = scene.incident().thread(id).map(|(_, thread)| &thread.addresses)
                == self.scene.thread().map(|thread| &thread.addresses);
            scene.place = if is_same { Place { id, frame: self.scene.place.frame } } else { scene.case.opening(id) };
        }
        Self { views: self.views.renewed(&scene), scene, tab: self.tab, sheet: None, history: Vec::new() }
    }

    /// The current view, in step with the selected frame.
    fn view(&mut self) -> (&mut dyn View, &Scene) {
        let view = self.views.get(self.tab);
        view.follow(&self.scene);
        (view, &self.scene)
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let (view, scene) = self.view();
        view.draw(scene, canvas, area);
        if let Some(sheet) = &mut self.sheet {
            canvas.fade(area);
            sheet.draw(canvas, area);
        }
    }

    fn list(&mut self) -> &mut List {
        let view = self.views.get(self.tab);
        view.follow(&self.scene);
        self.sheet.as_mut().map_or(view.list(), |sheet| &mut sheet.list)
    }

    /// Lets the other views know what was selected in this one.
    fn share_selection(&mut self) {
        if let Some(place) = self.views.get(self.tab).selection(&self.scene) {
            self.scene.place = place;
        }
    }

    pub fn can_filter(&mut self) -> bool {
        let list = self.list();
        (list.len() > 0 || list.filter().is_some()) && (self.sheet.is_some() || self.view().0.can_filter())
    }

    pub fn filter(&mut self, filter: Filter) {
        if let Some(Sheet { list, entries, .. }) = &mut self.sheet {
            return list.set_filter(filter, |item, filter| filter.matches(&entries[item].line.to_string()));
        }
        let (view, scene) = self.view();
        let mut list = std::mem::take(view.list());
        list.set_filter(filter, |item, filter| view.matches(scene, item, filter));
        *view.list() = list;
        self.share_selection();
    }

    pub fn selected_text(&mut self) -> Option<String> {
        if let Some(sheet) = &self.sheet {
            return Some(sheet.selected()?.line.to_string());
        }
        let (view, scene) = self.view();
        let item = view.list().item()?;
        Some(view.text(scene, item))
    }

    /// The file and line to edit.
    pub fn source_line(&mut self) -> Option<(PathBuf, usize)> {
        let (view, scene) = self.view();
        let (frame, call) = view.call(scene)?;
        let (file, line) = scene.source(frame, call)?;
        Some((file.ready()?.path.clone(), line))
    }

    pub fn go(&mut self, link: Link) {
        self.history.push((self.tab, self.scene.place));
        self.sheet = None;
        self.tab = link.tab();
        if let Link::Frame(place) = link {
            self.scene.place = place;
        }
        let (view, scene) = self.view();
        view.arrive(scene, &link);
    }

    /// Gives the action that the click stands for, if it is more than a selection.
    pub fn click(&mut self, target: Target) -> Option<Action> {
        match target {
            Target::Action(action) => return Some(action),
            Target::Address(address) => {
                let (view, scene) = self.view();
                return view.point(scene, address).then_some(Action::Enter);
            }
            Target::Pane(pane, position) => {
                let had_focus = self.sheet.is_some() || !self.view().0.focus(pane);
                if had_focus && position == Some(self.list().position()) {
                    return Some(Action::Enter);
                }
                self.list().set_position(position?);
            }
        }
        self.share_selection();
        None
    }

    /// Moves in and between the views. The error says why nothing happened.
    pub fn act(&mut self, action: Action) -> Result<(), &'static str> {
        match action {
            Action::Move(motion) if self.sheet.is_some() => self.list().go(motion),
            Action::Back if self.list().filter().is_some() => self.filter(Filter::default()),
            Action::Back | Action::Left if self.sheet.is_some() => self.sheet = None,
            Action::Enter if self.sheet.is_some() => {
                let link = self.sheet.take().and_then(|sheet| sheet.selected()?.link.clone());
                link.into_iter().for_each(|link| self.go(link));
            }
            Action::Show(tab) => (self.tab, self.sheet, self.history) = (tab, None, Vec::new()),
            Action::Cycle(step) => return self.act(Action::Show(self.tab.onwards(step))),
            Action::Step(step) => self.step(step)?,
            Action::InMap | Action::InLog => {
                let link = self.link(action).ok_or(match action {
                    Action::InMap => "This row has no runtime address to show in the map.",
                    _ => "This row was not read from a log.",
                })?;
                self.go(link);
            }
            _ if self.sheet.is_some() => {}
            _ => self.act_in_view(action)?,
        }
        Ok(())
    }

    fn act_in_view(&mut self, action: Action) -> Result<(), &'static str> {
        let (view, scene) = self.view();
        match (view.act(scene, action), action) {
            (Outcome::Done, _) => self.share_selection(),
            (Outcome::Refused(why), _) => return Err(why),
            (Outcome::Open(sheet), _) => self.sheet = Some(*sheet),
            (Outcome::Go(link), _) => self.go(link),
            (Outcome::Turn(id), _) => self.scene.place = self.scene.case.opening(id),
            (Outcome::Ignored, Action::Move(motion)) => {
                view.list().go(motion);
                self.share_selection();
            }
            (Outcome::Ignored, Action::Back) => {
                (self.tab, self.scene.place) = self.history.pop().unwrap_or((Tab::Overview, self.scene.place));
            }
            (Outcome::Ignored, _) => {}
        }
        Ok(())
    }

    fn link(&mut self, action: Action) -> Option<Link> {
        let (view, scene) = self.view();
        if action == Action::InMap { view.address(scene).map(Link::Map) } else { view.log_place(scene).map(Link::Log) }
    }

    /// Selects the next or the previous thread, in the order of the groups.
    fn step(&mut self, step: isize) -> Result<(), &'static str> {
        let case = &self.scene.case;
        let (group, member) = case.membership(self.scene.place.id).unwrap_or_default();
        let members = |group: usize| case.group(group).map_or(&[][..], |group| &group.members);
        let in_group = member.checked_add_signed(step).and_then(|member| members(group).get(member));
        let next_group = group.checked_add_signed(step).map_or(&[][..], members);
        let beyond = if step > 0 { next_group.first() } else { next_group.last() };
        let id = *in_group.or(beyond).ok_or(if step > 0 {
            "This is the last thread."
        } else {
            "This is the first thread."
        })?;
        self.scene.place = case.counterpart(self.scene.place, id);
        self.sheet = None;
        Ok(())
    }

    /// The footer's word for a binding, if it would do something now.
    pub fn label(&mut self, binding: &Binding) -> Option<&'static str> {
        let action = binding.action();
        let applies = match action {
            _ if binding.label.is_empty() || !binding.works_in(self.tab) => false,
            Action::Back if self.list().filter().is_some() => return Some("drop filter"),
            Action::Filter => self.can_filter(),
            Action::Back if self.sheet.is_some() => return Some("close"),
            Action::Enter if self.sheet.is_some() => {
                return self.sheet.as_ref()?.selected()?.link.as_ref().map(|_| "go there");
            }
            Action::Copy => self.list().len() > 0,
            _ if self.sheet.is_some() => false,
            Action::Help | Action::Quit | Action::GoTo | Action::Save => true,
            Action::Refresh => self.scene.case.is_live,
            Action::AddFolder => self.tab == Tab::Modules,
            Action::Edit => self.source_line().is_some(),
            Action::InMap => {
                self.link(action).is_some()
                    && self.scene.process().is_some_and(|process| !process.space.regions.is_empty())
            }
            Action::InLog => self.link(action).is_some(),
            Action::Step(_) => {
                self.tab != Tab::Tree && self.scene.case.groups().flat_map(|group| &group.members).nth(1).is_some()
            }
            _ => {
                let has_way_back = action == Action::Back && !self.history.is_empty();
                let (view, scene) = self.view();
                return view.label(scene, action).or(has_way_back.then_some(binding.label));
            }
        };
        applies.then_some(binding.label)
    }
}

/// The thread of `incident` that is the one selected in `scene`: by pid and tid, since a live job's come and go.
fn counterpart(scene: &Scene, incident: &Incident) -> Option<ThreadId> {
    let (old, id) = (scene.process()?, scene.place.id);
    let is_same = |&index: &usize| incident.processes.get(index).is_some_and(|new| new.facts.pid == old.facts.pid);
    let process = [id.process].into_iter().chain(0..incident.processes.len()).find(is_same)?;
    let threads = &incident.processes[process].threads;
    let tid = scene.thread().and_then(|thread| thread.facts.tid);
    let is_same = |&index: &usize| threads.get(index).is_some_and(|new| new.facts.tid == tid);
    Some(ThreadId { process, thread: [id.thread].into_iter().chain(0..threads.len()).find(is_same).unwrap_or(0) })
}
