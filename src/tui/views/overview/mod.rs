//! The first view: the answer, the groups of threads, the selected stack and the selected frame.

mod detail;
mod groups;
mod notes;
mod stack;

use ratatui::layout::Rect;

use self::groups::Groups;
use self::notes::Notes;
use self::stack::StackPane;
use super::{Link, Outcome, View};
use crate::model::{Address, Frame, LogPlace};
use crate::tui::canvas::{Canvas, below, beside, is_wide, stacked};
use crate::tui::keys::Action;
use crate::tui::list::{Filter, List};
use crate::tui::scene::{Place, Scene};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pane {
    Notes,
    Groups,
    Stack,
}

const PANES: [Pane; 3] = [Pane::Notes, Pane::Groups, Pane::Stack];

pub struct Overview {
    focus: Pane,
    notes: Notes,
    groups: Groups,
    stack: StackPane,
    shown: Option<Place>,
}

impl Overview {
    pub fn new(scene: &Scene) -> Self {
        let focus = if scene.frame().is_some() { Pane::Stack } else { Pane::Notes };
        Self {
            focus,
            notes: Notes::new(&scene.case),
            groups: Groups::new(&scene.case),
            stack: StackPane::default(),
            shown: None,
        }
    }

    /// Whether a pane has something to select. One thread alone needs no list of groups.
    fn has(&self, scene: &Scene, pane: Pane) -> bool {
        match pane {
            Pane::Notes => true,
            Pane::Groups => scene.case.groups().flat_map(|group| &group.members).nth(1).is_some(),
            Pane::Stack => scene.frame().is_some(),
        }
    }

    fn draw_pane(&mut self, pane: Pane, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let role = (pane as usize, pane == self.focus);
        match pane {
            _ if area.is_empty() => {}
            Pane::Notes => self.notes.draw(&scene.case, canvas, area, role),
            Pane::Groups => self.groups.draw(scene, canvas, area, role),
            Pane::Stack => self.stack.draw(scene, canvas, area, role),
        }
    }

    /// How many lines a pane that wants `wanted` gets of `area`: a small share, or a large one while it has the focus.
    fn share(&self, pane: Pane, wanted: usize, area: Rect, fraction: usize) -> usize {
        wanted.min(usize::from(area.height) / if pane == self.focus { fraction.min(3) } else { fraction })
    }

    fn draw_detail(&self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        match self.focus {
            _ if area.is_empty() => {}
            Pane::Groups => self.groups.draw_detail(scene, canvas, area),
            _ => detail::draw(scene, canvas, area),
        }
    }
}

impl View for Overview {
    fn follow(&mut self, scene: &Scene) {
        if self.shown.map(|place| place.id) != Some(scene.place.id) {
            self.groups.follow(scene);
        }
        if self.shown.replace(scene.place) != Some(scene.place) {
            self.stack.follow(scene);
        }
        if !self.has(scene, self.focus) {
            self.focus = if self.has(scene, Pane::Groups) { Pane::Groups } else { Pane::Notes };
        }
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let has_groups = self.has(scene, Pane::Groups);
        if area.height < 14 || scene.incident().groups.is_empty() && !has_groups {
            return self.draw_pane(self.focus, scene, canvas, area);
        }
        let notes = self.notes.height(&scene.case, area, self.focus == Pane::Notes);
        let groups = if has_groups { self.groups.list().len().max(1) } else { 0 };
        if is_wide(area) {
            let [top, _] = stacked(area, [notes, 0], 1);
            let rest = below(area, top.height);
            let [left, right] = beside(rest, rest.width / 2);
            let [upper, lower] = stacked(left, [self.share(Pane::Groups, groups, rest, 4), 0], 1);
            for (pane, place) in PANES.into_iter().zip([top, upper, lower]) {
                self.draw_pane(pane, scene, canvas, place);
            }
            self.draw_detail(scene, canvas, right);
        } else {
            let detail = match self.focus {
                Pane::Notes => 0,
                Pane::Groups => 3,
                Pane::Stack => detail::height(scene, area),
            };
            let places =
                stacked(area, [notes, self.share(Pane::Groups, groups, area, 7), 0, detail], Pane::Stack as usize);
            for (pane, place) in PANES.into_iter().zip(places) {
                self.draw_pane(pane, scene, canvas, place);
            }
            self.draw_detail(scene, canvas, places[3]);
        }
    }

    fn list(&mut self) -> &mut List {
        match self.focus {
            Pane::Notes => &mut self.notes.list,
            Pane::Groups => self.groups.list(),
            Pane::Stack => &mut self.stack.list,
        }
    }

    fn text(&self, scene: &Scene, item: usize) -> String {
        match self.focus {
            Pane::Notes => self.notes.text(&scene.case, item),
            Pane::Groups => self.groups.text(scene, item),
            Pane::Stack => self.stack.text(scene, item),
        }
    }

    fn matches(&self, scene: &Scene, item: usize, filter: &Filter) -> bool {
        match self.focus {
            Pane::Groups => self.groups.matches(scene, item, filter),
            _ => filter.matches(&self.text(scene, item)),
        }
    }

    fn act(&mut self, scene: &Scene, action: Action) -> Outcome {
        match (action, self.focus) {
            (Action::Left | Action::Right, _) => {
                let step = if action == Action::Right { 1 } else { PANES.len() - 1 };
                let mut others = (1..=PANES.len()).map(|turn| PANES[(self.focus as usize + turn * step) % PANES.len()]);
                self.focus = others.find(|&pane| self.has(scene, pane)).unwrap_or(self.focus);
            }
            (Action::Enter, Pane::Notes) => return self.notes.open(scene),
            (Action::Enter, Pane::Groups) if self.groups.enter(scene) => {}
            (Action::Enter, Pane::Groups) if self.has(scene, Pane::Stack) => self.focus = Pane::Stack,
            (Action::Enter, Pane::Groups) => {
                return scene.log_place(scene.place).map_or(Outcome::Done, |place| Outcome::Go(Link::Log(place)));
            }
            (Action::Enter, Pane::Stack) => return detail::sheet(scene).map_or(Outcome::Done, Outcome::from),
            (Action::Back, Pane::Stack) if self.groups.is_inside() => self.focus = Pane::Groups,
            (Action::Back, Pane::Groups) if self.groups.is_inside() => self.groups.leave(),
            (Action::Unfold, _) if self.stack.folding_label().is_some() => {
                self.stack.toggle_folding(scene);
                self.focus = Pane::Stack;
            }
            _ => return Outcome::Ignored,
        }
        Outcome::Done
    }

    fn label(&self, scene: &Scene, action: Action) -> Option<&'static str> {
        match (action, self.focus) {
            (Action::Left, _) => {
                PANES.into_iter().any(|pane| pane != self.focus && self.has(scene, pane)).then_some("pane")
            }
            (Action::Enter, Pane::Groups) if self.groups.can_enter(scene) => Some("members"),
            (Action::Enter, Pane::Groups) => self.has(scene, Pane::Stack).then_some("stack"),
            (Action::Enter, _) => Some("details"),
            (Action::Back, Pane::Groups | Pane::Stack) => self.groups.is_inside().then_some("back"),
            (Action::Unfold, _) => self.stack.folding_label(),
            _ => None,
        }
    }

    fn focus(&mut self, pane: usize) -> bool {
        let pane = PANES.get(pane).copied().unwrap_or(self.focus);
        std::mem::replace(&mut self.focus, pane) != pane
    }

    fn arrive(&mut self, _scene: &Scene, _link: &Link) {
        self.focus = Pane::Stack;
    }

    fn selection(&self, scene: &Scene) -> Option<Place> {
        match self.focus {
            Pane::Notes => None,
            Pane::Groups => self.groups.selection(scene),
            Pane::Stack => Some(Place { frame: self.stack.frame()?, ..scene.place }),
        }
    }

    fn address(&self, scene: &Scene) -> Option<Address> {
        scene.address().filter(|_| self.focus == Pane::Stack)
    }

    fn log_place(&self, scene: &Scene) -> Option<LogPlace> {
        if self.focus == Pane::Notes { self.notes.log_place(scene) } else { scene.log_place(scene.place) }
    }

    fn call<'a>(&'a self, scene: &'a Scene) -> Option<(&'a Frame, usize)> {
        scene.frame().map(|frame| (frame, detail::shown_call(frame)))
    }
}
