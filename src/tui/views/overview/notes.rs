//! The top pane: the headline, the findings, and then what launchers said and what went wrong with the inputs.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::analysis::phrases::identity;
use crate::model::{Certainty, Evidence, GroupKind, LogPlace, Text, ThreadId, basename};
use crate::tui::canvas::{Canvas, below, padded};
use crate::tui::list::List;
use crate::tui::scene::{Case, Place, Scene};
use crate::tui::sheet::{Entry, Sheet};
use crate::tui::text::{Row, muted, plain, row, tint, wrap};
use crate::tui::theme;
use crate::tui::views::{Link, Outcome};

#[derive(Clone)]
enum Note {
    /// The part of the headline that is not in the pane's title.
    Headline,
    Finding(usize),
    /// Last words of the process that the headline is about, where no finding quotes them.
    Message(Text),
    Failure(usize),
    Warning(usize),
    Modules(usize),
    Event(usize),
}

pub struct Notes {
    notes: Vec<Note>,
    pub list: List,
}

impl Notes {
    pub fn new(case: &Case) -> Self {
        let incident = &case.incident;
        let first = case.groups().next().and_then(|group| incident.processes.get(group.members.first()?.process));
        let is_quoted = |message: &Text| incident.findings.iter().any(|finding| finding.summary.contains(&**message));
        let messages =
            first.into_iter().flat_map(|process| &process.facts.messages).filter(|message| !is_quoted(message));
        let mut notes = Vec::from_iter((0..incident.findings.len()).map(Note::Finding));
        notes.extend(case.headline.iter().filter(|headline| headline.detail.is_some()).map(|_| Note::Headline));
        notes.extend(messages.cloned().map(Note::Message));
        notes.extend((0..case.failures.len()).map(Note::Failure));
        notes.extend((0..incident.warnings.len()).map(Note::Warning));
        notes.extend((0..case.module_notes.len()).map(Note::Modules));
        notes.extend((0..incident.events.len()).map(Note::Event));
        Self { list: List::new(notes.len()).quiet(), notes }
    }

    fn selected(&self) -> Option<&Note> {
        self.notes.get(self.list.item()?)
    }

    fn line(case: &Case, note: &Note) -> Row {
        let incident = &case.incident;
        match note {
            Note::Headline => row([muted("↳ ")]
                .into_iter()
                .chain(case.headline.iter().flat_map(|headline| &headline.detail).map(plain))),
            Note::Finding(index) => {
                let finding = &incident.findings[*index];
                let mark = match finding.certainty {
                    Certainty::Certain => tint("● ", theme::RED),
                    Certainty::Likely => tint("◐ Likely: ", theme::AMBER).bold(),
                };
                row([mark, plain(&finding.summary).bold()])
            }
            Note::Message(message) => row([muted("» "), plain(message)]),
            Note::Failure(index) => row([tint("✗ Not read: ", theme::RED), plain(&case.failures[*index])]),
            Note::Warning(index) => {
                let warning = &incident.warnings[*index];
                let input = warning.input.as_ref().map(|input| muted(format!(" ({})", basename(input))));
                row([tint("! ", theme::AMBER).bold(), plain(&warning.message)].into_iter().chain(input))
            }
            Note::Modules(index) => row([muted("i "), muted(&case.module_notes[*index])]),
            Note::Event(index) => row([muted("» "), plain(&incident.events[*index].text)]),
        }
    }

    /// A note's lines. Given room, a finding has its advice under it.
    fn lines(case: &Case, note: &Note, width: usize, has_room: bool) -> Vec<Row> {
        const MOST_LINES: usize = 5;
        let mut lines = wrap(Self::line(case, note), width, 2);
        lines.truncate(MOST_LINES);
        if let (Note::Finding(index), true) = (note, has_room) {
            let advice = &case.incident.findings[*index].advice;
            lines.extend(wrap(row([tint("  Try: ", theme::GREEN), plain(advice)]), width, 7));
        }
        lines
    }

    /// The headline's lines, where it is too long to be the pane's title.
    fn long_title(case: &Case, area: Rect) -> Vec<Row> {
        let title = Self::title(case);
        if title.width() + 6 <= area.width.into() {
            return Vec::new();
        }
        wrap(title, usize::from(area.width).saturating_sub(4), 2).into_iter().take(3).collect()
    }

    fn title(case: &Case) -> Row {
        let has_crash =
            case.groups().next().is_some_and(|group| group.kind == GroupKind::Crashed || group.signal.is_some());
        case.headline.as_ref().map_or("Findings".into(), |headline| {
            if has_crash { tint(&headline.title, theme::RED) } else { plain(&headline.title) }.bold().into()
        })
    }

    /// The height of the inside. The findings come first, with their advice if that fits in their share of `body`.
    /// Other notes get a smaller share. Both grow while the pane has the focus.
    pub fn height(&self, case: &Case, body: Rect, focused: bool) -> usize {
        let (body_height, width) = (usize::from(body.height), usize::from(body.width).saturating_sub(4));
        let most = if focused { body_height / 2 } else { body_height / 3 };
        let title = Self::long_title(case, body).len();
        let (findings, others) = self.notes.split_at(case.incident.findings.len());
        let height_of = |with_advice| {
            title + findings.iter().flat_map(|note| Self::lines(case, note, width, with_advice)).take(most + 1).count()
        };
        let mut height = if height_of(true) <= most || focused { height_of(true) } else { height_of(false) };
        for note in others {
            let next = height + Self::lines(case, note, width, false).len();
            if next > if focused || height == title { most } else { body_height / 5 } {
                break;
            }
            height = next;
        }
        height.min(most).max(title + 1)
    }

    pub fn draw(&mut self, case: &Case, canvas: &mut Canvas, area: Rect, role: (usize, bool)) {
        let long_title = Self::long_title(case, area);
        let title = if long_title.is_empty() { Self::title(case) } else { "Findings".into() };
        let mut inside = canvas.pane(area, title, self.list.note(), role.1);
        if usize::from(inside.height) > long_title.len() || self.notes.is_empty() {
            let height = long_title.len() as u16;
            canvas.lines(padded(inside), long_title);
            inside = below(inside, height);
        }
        if self.notes.is_empty() {
            canvas.put(padded(inside), muted("No findings."));
        }
        let width = List::width_in(inside);
        let findings = self.notes.iter().take_while(|note| matches!(note, Note::Finding(_)));
        let has_room = role.1
            || findings.flat_map(|note| Self::lines(case, note, width, true)).nth(inside.height.into()).is_none();
        self.list.draw(canvas, inside, role, |item, width| Self::lines(case, &self.notes[item], width, has_room));
    }

    pub fn text(&self, case: &Case, item: usize) -> String {
        let line = Self::line(case, &self.notes[item]).to_string();
        line.split_once(' ').map_or("", |(_, text)| text).to_owned()
    }

    pub fn log_place(&self, scene: &Scene) -> Option<LogPlace> {
        match self.selected()? {
            Note::Event(index) => scene.incident().events[*index].place.clone(),
            Note::Finding(index) => {
                let mut evidence = scene.incident().findings[*index].evidence.iter();
                evidence.find_map(|evidence| scene.log_place(place_of(scene, evidence)?))
            }
            Note::Message(_) => scene.process()?.facts.place(),
            _ => None,
        }
    }

    /// All of the selected note: a finding with its advice and evidence.
    pub fn open(&self, scene: &Scene) -> Outcome {
        let Some(note) = self.selected() else { return Outcome::Done };
        let mut entries = vec![Entry { indent: 2, ..Entry::text(Self::line(&scene.case, note)) }];
        let title = match note {
            Note::Finding(index) => {
                let finding = &scene.incident().findings[*index];
                let link = |evidence: &Evidence| {
                    let quoted = scene.incident().events.iter().find(|event| evidence.text.contains(&*event.text));
                    place_of(scene, evidence).map(Link::Frame).or_else(|| quoted?.place.clone().map(Link::Log))
                };
                entries.extend([Entry::text(""), Entry::text(tint("Try", theme::GREEN).bold())]);
                entries.extend([Entry::text(plain(&finding.advice)), Entry::text("")]);
                entries.push(Entry::text(tint("Evidence", theme::BLUE).bold()));
                entries.extend(
                    finding.evidence.iter().map(|evidence| Entry::bullet(plain(&evidence.text), link(evidence))),
                );
                format!("{} ({})", finding.kind, finding.certainty)
            }
            Note::Event(index) => {
                let event = &scene.incident().events[*index];
                entries.extend(
                    event.place.clone().map(|place| Entry::bullet("Show it in the log", Some(Link::Log(place)))),
                );
                let who = identity(event.ranks.as_ref(), event.pid, event.host.as_deref());
                format!("{}{}", event.kind, who.map(|who| format!(": {who}")).unwrap_or_default())
            }
            Note::Warning(_) | Note::Failure(_) => "Warning".into(),
            Note::Message(_) => "Last words".into(),
            Note::Modules(_) => {
                entries.push(Entry::text(muted("  Press a to search another folder now.")));
                "Modules".into()
            }
            Note::Headline => "Call path".into(),
        };
        Sheet::new(title, entries).into()
    }
}

fn place_of(scene: &Scene, evidence: &Evidence) -> Option<Place> {
    let index = evidence.process?;
    let process = scene.incident().processes.get(index)?;
    let thread = evidence.thread.or(process.crashed_thread().map(|(thread, _)| thread)).unwrap_or(0);
    let opening = scene.case.opening(ThreadId { process: index, thread });
    Some(Place { frame: evidence.frame.unwrap_or(opening.frame), ..opening })
}
