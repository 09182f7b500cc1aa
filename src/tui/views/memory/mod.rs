//! Registers and stack words, each with what it points to, and the bytes behind any of them.

mod hex;
mod pointer;

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use self::hex::Hex;
use super::{Link, Outcome, View, instead};
use crate::model::{Address, Memory, Thread};
use crate::tui::canvas::{Canvas, below, beside, is_wide, stacked};
use crate::tui::keys::Action;
use crate::tui::list::List;
use crate::tui::scene::{Place, Scene};
use crate::tui::text::{Row, columns, dotted, muted, plain, remainder, tint};
use crate::tui::{frames, theme};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Pane {
    #[default]
    Registers,
    Stack,
    Hex,
}

#[derive(Default)]
pub struct MemoryView {
    shown: Option<Place>,
    /// One of the two lists. The hex view has the focus while it is open.
    focus: Pane,
    registers: Vec<(&'static str, u64)>,
    register_list: List,
    stack_start: Address,
    words: List,
    /// The frames by their stack pointers.
    frames: Vec<(Address, usize)>,
    /// The pointers that were followed, the latest last.
    trail: Vec<Hex>,
    /// The hex view was opened from another view, so Esc leads back there.
    is_visit: bool,
}

fn memory(scene: &Scene) -> Option<&dyn Memory> {
    Some(&*scene.process()?.snapshot.as_ref()?.memory)
}

fn word_size(scene: &Scene) -> usize {
    scene.process().and_then(|process| process.facts.arch).map_or(8, |arch| arch.word_size())
}

impl MemoryView {
    fn pane(&self) -> Pane {
        if self.trail.is_empty() { self.focus } else { Pane::Hex }
    }

    /// Lists the words around the selected frame's stack pointer, from the thread's own upwards.
    fn list_words(&mut self, scene: &Scene, thread: &Thread) -> Option<()> {
        const REACH: u64 = 512 << 10;
        memory(scene)?;
        let (space, size) = (&scene.process()?.space, word_size(scene) as u64);
        let own = thread.registers.as_ref().and_then(|registers| registers.sp());
        let selected = thread.stack_pointers.get(scene.place.frame).or(own)?;
        // After an overflow the stack pointer lies below the stack, and a handler may run on another stack.
        let near =
            self.frames.iter().map(|(address, _)| address.0).filter(|address| address.abs_diff(selected.0) <= REACH);
        let (lowest, highest) =
            near.fold((selected.0, selected.0), |(low, high), address| (low.min(address), high.max(address)));
        let end = space.region_at(Address(highest)).map_or(highest.saturating_add(4096), |region| region.mapping.end.0);
        self.stack_start = Address(lowest - lowest % size);
        self.words = List::new(((end.min(selected.0.saturating_add(REACH)) - self.stack_start.0) / size) as usize);
        self.words.select(((selected.0 - self.stack_start.0) / size) as usize);
        Some(())
    }

    fn word(&self, scene: &Scene, item: usize) -> (Address, Option<u64>) {
        stack_word(scene, self.stack_start, item)
    }

    /// The selected register or word.
    fn value(&self, scene: &Scene, pane: Pane) -> Option<Address> {
        match pane {
            Pane::Registers => self.registers.get(self.register_list.item()?).map(|(_, value)| *value),
            Pane::Stack => self.word(scene, self.words.item()?).1,
            Pane::Hex => memory(scene)?.word(self.trail.last()?.address(), word_size(scene)),
        }
        .map(Address)
    }

    fn draw_registers(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let role = (Pane::Registers as usize, self.pane() == Pane::Registers);
        let name = scene.process().and_then(|process| frames::known_name(process, scene.thread()));
        let at = scene
            .stack()
            .and_then(|stack| stack.crash_frame)
            .filter(|&frame| frame > 0)
            .map(|frame| format!(" at frame {frame}"));
        let title = dotted([plain(format!("Registers{}", at.unwrap_or_default()))].into_iter().chain(name.map(plain)));
        let inside = canvas.pane(area, title, self.register_list.note(), role.1);
        let crashed = scene.process().filter(|_| scene.stack().is_some_and(|stack| stack.crash_frame.is_some()));
        let culprit =
            crashed.and_then(|process| process.instruction.as_ref()?.register.as_ref()).map(|(name, _)| &**name);
        let digits = word_size(scene) * 2;
        self.register_list.draw(canvas, inside, role, |item, width| {
            let (name, value) = self.registers[item];
            let rest = remainder(width, &[7, digits]);
            let mut label =
                Row::from_iter((culprit == Some(name)).then(|| tint("◀ used by the fault ", theme::RED).bold()));
            if !matches!(name, "eflags" | "pstate") {
                label.extend(pointer::label(scene, value, rest.saturating_sub(label.width())));
            }
            vec![columns([
                (tint(name, theme::BLUE).into(), 7),
                (pointer::digits(value, digits), digits),
                (label, rest),
            ])]
        });
    }

    fn draw_stack(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let role = (Pane::Stack as usize, self.pane() == Pane::Stack);
        let inside = canvas.pane(area, "Stack words", self.words.note(), role.1);
        if self.words.len() == 0 && self.words.filter().is_none() {
            return canvas.notice(inside, "No memory", "Only a core or a live process has stack words.");
        }
        let (digits, frames, start) = (word_size(scene) * 2, &self.frames, self.stack_start);
        let number_width = frames.len().to_string().len() + 1;
        self.words.draw(canvas, inside, role, |item, width| {
            let (address, value) = stack_word(scene, start, item);
            let frame = frames
                .get(frames.partition_point(|(other, _)| *other < address))
                .filter(|(other, _)| *other == address);
            let number = tint(frame.map(|(_, frame)| format!("#{frame}")).unwrap_or_default(), theme::AMBER).bold();
            let address = format!("{:x}", address.0);
            let rest = remainder(width, &[number_width, address.len(), digits]);
            let (value, label) = value.map_or_else(
                || (muted("not available").into(), Row::default()),
                |value| (pointer::digits(value, digits), pointer::label(scene, value, rest)),
            );
            vec![columns([
                (number.into(), number_width),
                (muted(&address).into(), address.len()),
                (value, digits),
                (label, rest),
            ])]
        });
    }
}

fn stack_word(scene: &Scene, start: Address, item: usize) -> (Address, Option<u64>) {
    let address = start.plus((item * word_size(scene)) as u64);
    (address, memory(scene).and_then(|memory| memory.word(address, word_size(scene))))
}

impl View for MemoryView {
    fn follow(&mut self, scene: &Scene) {
        let before = self.shown.replace(scene.place);
        if before == Some(scene.place) {
            return;
        }
        self.trail.clear();
        self.words = List::default();
        let thread = scene.thread();
        if before.map(|place| place.id) != Some(scene.place.id) {
            let registers = thread.and_then(|thread| thread.registers.as_deref());
            self.registers = registers.into_iter().flat_map(|registers| registers.iter()).collect();
            // The pc and the sp come first, where a small screen shows them.
            let leading = registers.map(|registers| {
                [registers.arch.pc_slot(), registers.arch.sp_slot()].map(|slot| registers.arch.register_names()[slot])
            });
            self.registers
                .sort_by_key(|(name, _)| leading.iter().flatten().position(|first| first == name).unwrap_or(2));
            let position = self.register_list.position();
            self.register_list = List::new(self.registers.len());
            self.register_list.set_position(position);
            let frames = thread.into_iter().flat_map(|thread| {
                (0..thread.stack.frames.len()).filter_map(|frame| Some((thread.stack_pointers.get(frame)?, frame)))
            });
            self.frames = frames.collect();
            self.frames.sort_unstable();
        }
        if thread.and_then(|thread| self.list_words(scene, thread)).is_none() {
            self.focus = Pane::Registers;
        }
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let depth = self.trail.len();
        if self.registers.is_empty() && depth == 0 {
            let inside = canvas.pane(area, "Memory", "", true);
            return canvas.notice(
                inside,
                "The input holds no registers or memory of this thread",
                &instead(scene, scene.case.first_with_registers, "A core has them, and so has a live process (--pid)."),
            );
        }
        let height = usize::from(area.height);
        if is_wide(area) && memory(scene).is_some() {
            let [upper, _] = stacked(area, [self.registers.len().clamp(8, height * 3 / 5), 0], 1);
            let [left, right] = beside(upper, area.width * 9 / 20);
            self.draw_registers(scene, canvas, left);
            self.draw_stack(scene, canvas, right);
            let lower = below(area, upper.height);
            let preview = self.value(scene, self.focus).and_then(|address| Hex::open(scene, address).ok());
            match (self.trail.last_mut(), preview) {
                (Some(hex), _) => hex.draw(scene, canvas, lower, Some(depth)),
                (None, Some(mut hex)) => hex.draw(scene, canvas, lower, None),
                (None, None) => {
                    let inside = canvas.pane(lower, "Bytes", "", false);
                    canvas.notice(
                        inside,
                        "",
                        "Select a pointer to see the bytes behind it, and press Enter to follow it.",
                    );
                }
            }
        } else if let Some(hex) = self.trail.last_mut() {
            hex.draw(scene, canvas, area, Some(depth));
        } else {
            let other = if memory(scene).is_some() { height / 3 } else { 0 };
            let [upper, lower] = stacked(area, [other; 2], self.focus as usize);
            self.draw_registers(scene, canvas, upper);
            self.draw_stack(scene, canvas, lower);
        }
    }

    fn list(&mut self) -> &mut List {
        match (self.trail.last_mut(), self.focus) {
            (Some(hex), _) => &mut hex.rows,
            (None, Pane::Stack) => &mut self.words,
            (None, _) => &mut self.register_list,
        }
    }

    fn can_filter(&self) -> bool {
        self.trail.is_empty()
    }

    fn text(&self, scene: &Scene, item: usize) -> String {
        let (place, value) = match (self.trail.last(), self.focus) {
            (Some(hex), _) => (hex.address().to_string(), self.value(scene, Pane::Hex).map(|value| value.0)),
            (None, Pane::Stack) => {
                let (address, value) = self.word(scene, item);
                (address.to_string(), value)
            }
            (None, _) => (self.registers[item].0.to_owned(), Some(self.registers[item].1)),
        };
        let value = value.map(|value| {
            format!(" {value:#x}{}", pointer::owner(scene, value).map(|owner| format!(" {owner}")).unwrap_or_default())
        });
        place + &value.unwrap_or_default()
    }

    fn act(&mut self, scene: &Scene, action: Action) -> Outcome {
        let pane = self.pane();
        match (action, self.trail.last_mut()) {
            (Action::Left | Action::Right, Some(hex)) => hex.step(action == Action::Right),
            (Action::Left | Action::Right, None) if memory(scene).is_some() => {
                self.focus = if self.focus == Pane::Stack { Pane::Registers } else { Pane::Stack };
            }
            (Action::Enter, None) if self.registers.is_empty() => {
                return scene.case.first_with_registers.map_or(Outcome::Ignored, Outcome::Turn);
            }
            (Action::Enter, _) => {
                let Some(address) = self.value(scene, pane) else { return Outcome::Ignored };
                self.is_visit &= pane == Pane::Hex;
                match Hex::open(scene, address) {
                    Ok(hex) => self.trail.push(hex),
                    Err(why) => return Outcome::Refused(why),
                }
            }
            (Action::Back, Some(_)) => {
                self.trail.pop();
                if self.trail.is_empty() && self.is_visit {
                    return Outcome::Ignored;
                }
            }
            _ => return Outcome::Ignored,
        }
        Outcome::Done
    }

    fn label(&self, scene: &Scene, action: Action) -> Option<&'static str> {
        match action {
            Action::Left if self.pane() == Pane::Hex => Some("word"),
            Action::Left => memory(scene).map(|_| "pane"),
            Action::Enter => Hex::open(scene, self.value(scene, self.pane())?).ok().map(|_| "follow"),
            Action::Back => self.trail.last().map(|_| "back"),
            _ => None,
        }
    }

    fn focus(&mut self, pane: usize) -> bool {
        let before = self.pane();
        if let Some(&pane) = [Pane::Registers, Pane::Stack].get(pane) {
            self.focus = pane;
            self.trail.clear();
        }
        self.pane() != before
    }

    fn point(&mut self, scene: &Scene, address: Address) -> bool {
        match self.trail.last_mut() {
            Some(hex) if hex.address() == address => return true,
            Some(hex) => hex.select(address),
            None => self.trail.extend(Hex::open(scene, address)),
        }
        false
    }

    fn arrive(&mut self, scene: &Scene, link: &Link) {
        if let Link::Memory(address) = link {
            (self.trail, self.is_visit) = (vec![Hex::at(scene, *address)], true);
        }
    }

    fn address(&self, scene: &Scene) -> Option<Address> {
        self.trail.last().map(Hex::address).or_else(|| self.value(scene, self.focus))
    }
}
