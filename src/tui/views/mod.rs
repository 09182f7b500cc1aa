//! The six views, and what they have in common.

mod log;
mod map;
mod memory;
mod modules;
mod overview;
mod tree;

use ratatui::layout::Rect;

use super::canvas::Canvas;
use super::keys::Action;
use super::list::{Filter, List};
use super::scene::{Place, Scene};
use super::sheet::Sheet;
use crate::model::{Address, Frame, LogPlace, ThreadId};
use crate::render::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Overview,
    Map,
    Tree,
    Modules,
    Memory,
    Log,
}

impl Tab {
    pub const ALL: [Self; 6] = [Self::Overview, Self::Map, Self::Tree, Self::Modules, Self::Memory, Self::Log];

    pub fn title(self) -> &'static str {
        ["Overview", "Map", "Tree", "Modules", "Memory", "Log"][self as usize]
    }

    pub fn onwards(self, step: isize) -> Self {
        Self::ALL[(self as isize + step).rem_euclid(Self::ALL.len() as isize) as usize]
    }

    pub fn has_content(self, scene: &Scene) -> bool {
        let process = scene.process();
        match self {
            Self::Overview => true,
            Self::Map => process.is_some_and(|process| !process.space.regions.is_empty()),
            Self::Tree => !scene.incident().groups.is_empty(),
            Self::Modules => process.is_some_and(|process| !process.modules.is_empty()),
            Self::Memory => scene.thread().is_some_and(|thread| thread.registers.is_some()),
            Self::Log => log::start(scene).is_some(),
        }
    }
}

/// Somewhere to go. Addresses are of the selected process.
#[derive(Clone)]
pub enum Link {
    Frame(Place),
    Map(Address),
    Memory(Address),
    Log(LogPlace),
}

impl Link {
    pub fn tab(&self) -> Tab {
        match self {
            Self::Frame(_) => Tab::Overview,
            Self::Map(_) => Tab::Map,
            Self::Memory(_) => Tab::Memory,
            Self::Log(_) => Tab::Log,
        }
    }
}

/// What a view made of an action.
pub enum Outcome {
    /// The action has its usual meaning, if any.
    Ignored,
    Done,
    Refused(&'static str),
    Open(Box<Sheet>),
    Go(Link),
    /// Stay in the view, and show another thread in it.
    Turn(ThreadId),
}

impl From<Sheet> for Outcome {
    fn from(sheet: Sheet) -> Self {
        Self::Open(Box::new(sheet))
    }
}

/// The hint of an empty view: the process that it could show instead, or else `otherwise`.
fn instead(scene: &Scene, other: Option<ThreadId>, otherwise: &str) -> String {
    let other = other.and_then(|id| scene.incident().processes.get(id.process));
    other.map_or(otherwise.into(), |process| format!("Press Enter to turn to {}.", words::process_name(process)))
}

pub trait View {
    /// Catches up with the scene. Called before anything else, and cheap if nothing has changed.
    fn follow(&mut self, scene: &Scene);

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect);

    /// The list that has the focus.
    fn list(&mut self) -> &mut List;

    /// An item of that list as plain text, to copy and to filter by.
    fn text(&self, scene: &Scene, item: usize) -> String;

    fn act(&mut self, scene: &Scene, action: Action) -> Outcome;

    /// The footer's word for one of its own actions, if that would do something now.
    fn label(&self, scene: &Scene, action: Action) -> Option<&'static str>;

    fn can_filter(&self) -> bool {
        true
    }

    fn matches(&self, scene: &Scene, item: usize, filter: &Filter) -> bool {
        filter.matches(&self.text(scene, item))
    }

    /// Gives a pane the focus, and says whether that changed anything.
    fn focus(&mut self, _pane: usize) -> bool {
        false
    }

    /// Selects an address that was clicked, and says whether it was selected already.
    fn point(&mut self, _scene: &Scene, _address: Address) -> bool {
        false
    }

    /// Shows the far end of a link.
    fn arrive(&mut self, _scene: &Scene, _link: &Link) {}

    /// The frame that all views should turn to, after the selection has moved.
    fn selection(&self, _scene: &Scene) -> Option<Place> {
        None
    }

    /// The selected row's address, for the map.
    fn address(&self, _scene: &Scene) -> Option<Address> {
        None
    }

    /// Where the selected row was printed.
    fn log_place(&self, _scene: &Scene) -> Option<LogPlace> {
        None
    }

    /// The selected frame, and which of its calls, for the editor.
    fn call<'a>(&'a self, _scene: &'a Scene) -> Option<(&'a Frame, usize)> {
        None
    }
}

pub struct Views {
    overview: overview::Overview,
    map: map::Map,
    tree: tree::TreeView,
    modules: modules::Modules,
    memory: memory::MemoryView,
    log: log::Log,
}

impl Views {
    pub fn new(scene: &Scene) -> Self {
        let (map, tree, modules, memory, log) = Default::default();
        Self { overview: overview::Overview::new(scene), map, tree, modules, memory, log }
    }

    /// Views of a new incident, set up as these were.
    pub fn renewed(self, scene: &Scene) -> Self {
        Self { map: self.map.renewed(), tree: self.tree.renewed(), modules: self.modules.renewed(), ..Self::new(scene) }
    }

    pub fn get(&mut self, tab: Tab) -> &mut dyn View {
        match tab {
            Tab::Overview => &mut self.overview,
            Tab::Map => &mut self.map,
            Tab::Tree => &mut self.tree,
            Tab::Modules => &mut self.modules,
            Tab::Memory => &mut self.memory,
            Tab::Log => &mut self.log,
        }
    }
}
