//! The map: a picture of the address space, the table of its mappings, and the selected one.

mod detail;
mod picture;
mod table;

use ratatui::layout::Rect;

use self::detail::FrameIndex;
use self::picture::{Mark, Picture};
use self::table::{Columns, Fold, Item, Scope, Sort, class_label};
use super::{Link, Outcome, View, instead};
use crate::model::{Address, AddressSpace, ThreadId, counted, size_text};
use crate::tui::canvas::{Canvas, below, beside, is_wide, padded, stacked};
use crate::tui::keys::Action;
use crate::tui::list::List;
use crate::tui::scene::Scene;
use crate::tui::sheet::{Entry, Sheet};
use crate::tui::text::{Row, dotted, muted, plain, row};
use crate::tui::{frames, theme};

#[derive(Default)]
pub struct Map {
    shown: Option<ThreadId>,
    fold: Fold,
    sort: Sort,
    /// The folded row that was entered.
    scope: Option<Scope>,
    items: Vec<Item>,
    list: List,
    /// The address that was gone to, and the row that was selected for it.
    pointed: Option<(Address, Option<usize>)>,
    picture: Picture,
    columns: Columns,
    /// By class, what stands out first.
    totals: Vec<Item>,
    frames: FrameIndex,
}

fn space(scene: &Scene) -> &AddressSpace {
    const NONE: &AddressSpace = &AddressSpace { regions: Vec::new() };
    scene.process().map_or(NONE, |process| &process.space)
}

/// The fault, and the pc and sp of the selected thread.
fn marks(scene: &Scene) -> Vec<Mark> {
    let thread = scene.thread();
    let registers = thread.and_then(|thread| thread.registers.as_deref());
    let running = thread.and_then(|thread| thread.addresses.get(thread.stack.crash_frame.unwrap_or(0)));
    let fault = scene.process().and_then(|process| {
        process
            .fault
            .as_ref()
            .map(|fault| fault.address)
            .or(process.instruction.as_ref().and_then(|instruction| instruction.address))
    });
    let marks = [
        ("fault", fault, theme::RED),
        ("pc", registers.and_then(|registers| registers.pc()).or(running), theme::BLUE),
        ("sp", registers.and_then(|registers| registers.sp()), theme::AMBER),
    ];
    marks.into_iter().filter_map(|(name, address, color)| Some(Mark { name, address: address?, color })).collect()
}

impl Map {
    pub fn renewed(self) -> Self {
        Self { fold: self.fold, sort: self.sort, ..Self::default() }
    }

    /// The folding of the rows that are listed.
    fn listed(&self) -> Fold {
        if self.scope.is_some() { Fold::None } else { self.fold }
    }

    fn item(&self) -> Option<&Item> {
        self.items.get(self.list.item()?)
    }

    /// Lists the rows afresh, and selects the one that holds a region.
    fn relist(&mut self, space: &AddressSpace, region: Option<usize>) {
        self.items = table::items(space, self.listed(), self.scope.as_ref(), self.sort);
        self.list = List::new(self.items.len());
        self.pointed = None;
        let Some((index, region)) = region.and_then(|index| Some((index, space.regions.get(index)?))) else { return };
        let scope = Scope::of(region, self.listed());
        let holds =
            |item: &Item| scope.as_ref().map_or(item.region == index, |scope| scope.holds(&space.regions[item.region]));
        self.list.select(self.items.iter().position(holds).unwrap_or(0));
    }

    /// Selects the mapping that holds an address, or else the nearest one.
    fn go_to(&mut self, space: &AddressSpace, address: Address) {
        let distance = |index: usize| {
            let mapping = &space.regions.get(index)?.mapping;
            Some((
                mapping
                    .start
                    .0
                    .saturating_sub(address.0)
                    .max(address.0.saturating_add(1).saturating_sub(mapping.end.0)),
                index,
            ))
        };
        let above = space.index_from(address);
        let nearest = [above.saturating_sub(1), above].into_iter().filter_map(distance).min();
        (self.fold, self.scope) = (Fold::None, None);
        self.relist(space, nearest.map(|(_, index)| index));
        self.pointed = Some((address, self.list.item()));
    }

    /// The address that was gone to, until the selection moves on.
    fn pointed(&self) -> Option<Address> {
        self.pointed.filter(|(_, item)| *item == self.list.item()).map(|(address, _)| address)
    }

    fn details(&self, scene: &Scene, is_brief: bool) -> Vec<Entry> {
        let space = space(scene);
        let mut entries = self.pointed().map(|address| detail::answer(scene, address)).unwrap_or_default();
        let Some(item) =
            self.item().filter(|_| self.pointed().is_none_or(|address| space.region_at(address).is_some()))
        else {
            return entries;
        };
        if self.listed() == Fold::None {
            entries.extend(detail::mapping(scene, space, item.region, &self.frames, is_brief));
        } else {
            let sums = [plain(counted(item.mappings, "mapping")), plain(size_text(item.size))];
            entries.push(Entry::text(dotted(
                sums.into_iter().chain(item.resident.map(|bytes| plain(format!("{} resident", size_text(bytes))))),
            )));
            entries.extend(
                space.regions[item.region]
                    .owner
                    .as_ref()
                    .filter(|_| self.fold == Fold::Owner)
                    .map(|owner| Entry::text(plain(owner))),
            );
            entries.push(Entry::text(muted("Enter lists them.")));
        }
        entries
    }

    /// Each class with its glyph and its size, on as many lines as that takes.
    fn legend(&self, width: usize) -> Vec<Row> {
        let mut lines: Vec<Row> = Vec::new();
        for total in &self.totals {
            let entry = row(class_label(total.class).into_iter().chain([muted(format!(" {}", size_text(total.size)))]));
            match lines.last_mut().filter(|line| line.width() + 2 + entry.width() <= width) {
                Some(line) => line.extend([plain("  ")].into_iter().chain(entry)),
                None => lines.push(entry),
            }
        }
        lines
    }

    fn draw_table(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect, marks: &[Mark]) {
        let name = ["Mappings", "Owners", "Classes"][self.fold as usize];
        let title = self.scope.as_ref().map_or(name.to_owned(), |scope| format!("{name} › {}", scope.name()));
        let inside =
            canvas.pane(area, row([plain(title), muted(format!(" by {}", self.sort.name()))]), self.list.note(), true);
        let (fold, has_heading) = (self.listed(), inside.height > 3);
        if has_heading {
            canvas.put(padded(inside), self.columns.heading(fold, List::width_in(inside)));
        }
        let largest = self.totals.iter().map(|total| total.size).max().unwrap_or(0);
        let line =
            |item: usize, width| vec![self.columns.line(space(scene), &self.items[item], fold, marks, largest, width)];
        self.list.draw(canvas, below(inside, has_heading.into()), (0, true), line);
    }

    fn draw_detail(&self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let title = match self.item().map(|item| &space(scene).regions[item.region]) {
            Some(_) if self.pointed().is_some() => "Address".to_owned(),
            Some(region) => {
                Scope::of(region, self.listed()).map_or(region.short_name().into(), |scope| scope.name().into())
            }
            None => String::new(),
        };
        let inside = padded(canvas.pane(area, title, "", false));
        let is_brief = inside.height < 10;
        let lines = |entry: Entry| if is_brief { vec![entry.line] } else { entry.lines(inside.width.into()) };
        canvas.lines(inside, self.details(scene, is_brief).into_iter().flat_map(lines));
    }
}

impl View for Map {
    fn follow(&mut self, scene: &Scene) {
        let (id, space) = (scene.place.id, space(scene));
        let before = self.shown.replace(id);
        if before == Some(id) {
            return;
        }
        self.frames = scene.process().map(|process| FrameIndex::new(process, id)).unwrap_or_default();
        if before.map(|id| id.process) != Some(id.process) {
            (self.picture, self.columns, self.scope) = (Picture::new(space), Columns::new(space), None);
            self.totals = table::items(space, Fold::Class, None, Sort::Class);
            let marked = marks(scene).into_iter().find(|mark| space.region_at(mark.address).is_some());
            self.relist(space, marked.map(|mark| space.index_from(mark.address)));
        }
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let space = space(scene);
        if space.regions.is_empty() {
            let [upper, lower] = stacked(area, [0, if self.pointed().is_some() { 2 } else { 0 }], 0);
            let inside = canvas.pane(upper, "Map", "", true);
            let hint = "Give a copy of /proc/PID/maps or a core beside the log, or look at a live process with --pid.";
            canvas.notice(
                inside,
                "The input holds no memory map of this process",
                &instead(scene, scene.case.first_with_map, hint),
            );
            let inside = padded(canvas.pane(lower, "Address", "", false));
            return canvas.lines(inside, self.details(scene, true).into_iter().map(|entry| entry.line));
        }
        let mut marks = marks(scene);
        let is_new = |address: &Address| marks.iter().all(|mark| mark.address != *address);
        marks.extend(self.pointed().filter(is_new).map(|address| Mark { name: "here", address, color: theme::TEAL }));
        let height = usize::from(area.height);
        let mut legend = self.legend(usize::from(area.width).saturating_sub(4));
        legend.truncate(height / 10);
        let strips = (height / 11).clamp(1, 4).min(space.regions.len().div_ceil(24));
        let wide = is_wide(area);
        let [top, mut table, mut detail] =
            stacked(area, [strips * 2 + legend.len(), 0, if wide { 0 } else { height / 6 }], 1);
        if wide {
            [table, detail] = beside(below(area, top.height), area.width - (area.width / 3).min(64));
        }

        let title = dotted(
            [plain("Address space")]
                .into_iter()
                .chain(scene.process().and_then(|process| frames::known_name(process, None)).map(plain)),
        );
        let inside = padded(canvas.pane(top, title, counted(space.regions.len(), "mapping"), false));
        let selected =
            self.item().filter(|_| self.listed() == Fold::None).map(|item| &space.regions[item.region].mapping);
        let selected = selected.map(|mapping| (mapping.start, mapping.end));
        let strips = (strips as u16 * 2).min(inside.height);
        self.picture.draw(canvas, Rect { height: strips, ..inside }, space, &marks, selected);
        canvas.lines(below(inside, strips), legend);
        self.draw_table(scene, canvas, table, &marks);
        self.draw_detail(scene, canvas, detail);
    }

    fn list(&mut self) -> &mut List {
        &mut self.list
    }

    fn text(&self, scene: &Scene, item: usize) -> String {
        table::text(space(scene), &self.items[item], self.listed())
    }

    fn act(&mut self, scene: &Scene, action: Action) -> Outcome {
        let space = space(scene);
        let Some(region) = self.item().map(|item| item.region).or(self.items.first().map(|item| item.region)) else {
            return scene
                .case
                .first_with_map
                .filter(|_| action == Action::Enter)
                .map_or(Outcome::Ignored, Outcome::Turn);
        };
        match action {
            Action::Fold => {
                self.scope = None;
                (self.fold, self.sort) = match self.fold {
                    Fold::None => (Fold::Owner, self.sort),
                    Fold::Owner => (Fold::Class, Sort::Size),
                    Fold::Class => (Fold::None, Sort::Address),
                };
            }
            Action::Sort => {
                self.sort = self.sort.next(self.columns.has_usage);
                self.relist(space, Some(region).filter(|_| self.sort == Sort::Address));
                return Outcome::Done;
            }
            Action::Enter | Action::Right if self.listed() != Fold::None => {
                self.scope = Scope::of(&space.regions[region], self.fold)
            }
            Action::Back | Action::Left if self.scope.is_some() => self.scope = None,
            Action::Enter => {
                let mut entries = self.details(scene, false);
                let address = self.pointed().unwrap_or(space.regions[region].mapping.start);
                let has_memory = scene.process().is_some_and(|process| process.snapshot.is_some());
                entries.extend(has_memory.then(|| Entry::bullet("Show its bytes", Some(Link::Memory(address)))));
                return Sheet::new(plain(space.regions[region].short_name()), entries).into();
            }
            Action::Mark => {
                let mut marks: Vec<Address> = marks(scene).iter().map(|mark| mark.address).collect();
                marks.dedup();
                let current = marks.iter().position(|&address| Some(address) == self.pointed());
                let Some(&next) = current.and_then(|index| marks.get(index + 1)).or(marks.first()) else {
                    return Outcome::Refused("The input gives no fault address, pc or sp.");
                };
                self.go_to(space, next);
                return Outcome::Done;
            }
            _ => return Outcome::Ignored,
        }
        self.relist(space, Some(region));
        Outcome::Done
    }

    fn label(&self, scene: &Scene, action: Action) -> Option<&'static str> {
        self.item()?;
        match action {
            Action::Enter => Some(if self.listed() == Fold::None { "details" } else { "mappings" }),
            Action::Back => self.scope.as_ref().map(|_| "back"),
            Action::Fold => Some(["by owner", "by class", "unfold"][self.fold as usize]),
            Action::Sort => Some("sort"),
            Action::Mark => (!marks(scene).is_empty()).then_some("next ▲"),
            _ => None,
        }
    }

    fn point(&mut self, scene: &Scene, address: Address) -> bool {
        self.go_to(space(scene), address);
        self.pointed = None;
        false
    }

    fn arrive(&mut self, scene: &Scene, link: &Link) {
        if let Link::Map(address) = link {
            self.go_to(space(scene), *address);
        }
    }
}
