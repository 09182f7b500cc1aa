//! What surrounds the views: the tabs, the footer, and the progress of loading.

use ratatui::layout::{Constraint, Rect};
use ratatui::style::Stylize;

use super::app::{App, Work};
use super::canvas::{Canvas, Target, after, below};
use super::desk::Desk;
use super::keys::{Action, BINDINGS};
use super::text::{Row, clip_start, muted, plain, row, tint};
use super::theme;
use super::views::Tab;
use crate::model::{basename, counted};

pub fn draw(app: &mut App, canvas: &mut Canvas) {
    let area = canvas.buffer.area;
    let body = Rect { height: area.height.saturating_sub(2), ..below(area, 1) };
    let footer = below(area, area.height.saturating_sub(1));
    let Some(desk) = &mut app.desk else {
        canvas.put(area, brand());
        loading(canvas, body, &app.work);
        canvas.put(footer, hint("q", "quit"));
        return;
    };
    tabs(canvas, area, desk);
    desk.draw(canvas, body);
    if let Some(prompt) = &app.prompt {
        prompt.draw(canvas, footer);
    } else if let Some(notice) = &app.notice {
        canvas.put(
            after(footer, 1),
            tint(&notice.text, if notice.is_complaint { theme::RED } else { theme::GREEN }).bold(),
        );
    } else if app.work.ticks > 1 {
        canvas.put(after(footer, 1), progress(&app.work));
    } else {
        keys(canvas, footer, desk);
    }
}

fn brand() -> Row {
    row([plain(" fault").bold(), tint("map ", theme::RED).bold()])
}

fn tabs(canvas: &mut Canvas, area: Rect, desk: &Desk) {
    let mut rest = after(area, if area.width >= 76 { canvas.put(area, brand()).width } else { 0 });
    for (tab, number) in Tab::ALL.into_iter().zip(1..) {
        let title = if area.width >= 62 || tab == desk.tab { format!("{} ", tab.title()) } else { String::new() };
        let label = match () {
            () if tab == desk.tab => row([plain(format!(" {number} {title}")).style(theme::SELECTED).bold()]),
            () if tab.has_content(&desk.scene) => row([tint(format!(" {number} "), theme::BLUE), plain(title)]),
            () => row([muted(format!(" {number} {title}"))]),
        };
        let used = canvas.put(rest, label);
        canvas.targets.push((used, Target::Action(Action::Show(tab))));
        rest = after(rest, used.width);
    }
    // Warnings are listed in the overview, where a small screen may have scrolled them out of sight.
    let warnings = desk.scene.incident().warnings.len() + desk.scene.case.failures.len();
    if warnings > 0 {
        let text = if rest.width >= 12 { counted(warnings, "warning") } else { "!".into() };
        let used = canvas.put_right(rest, tint(text + " ", theme::AMBER).bold());
        canvas.targets.push((used, Target::Action(Action::Warnings)));
        rest.width -= used.width;
    }
    let room = usize::from(rest.width).saturating_sub(3);
    if let Some(source) = desk.scene.process().and_then(|process| process.facts.source.as_ref()).filter(|_| room >= 6) {
        let name = if source.name.len() > room { basename(&source.name) } else { &source.name };
        canvas.put_right(rest, muted(clip_start(name, room) + " "));
    }
}

fn hint(key: &str, label: &str) -> Row {
    row([tint(format!(" {key} "), theme::BLUE).bold(), plain(format!("{label} "))])
}

/// The keys that apply, as many as fit. Help and quit always do.
fn keys(canvas: &mut Canvas, mut area: Rect, desk: &mut Desk) {
    let offers = BINDINGS
        .iter()
        .filter_map(|binding| Some((hint(binding.shown.split(' ').next()?, desk.label(binding)?), binding.action())));
    let (last, first): (Vec<_>, Vec<_>) = offers.partition(|(_, action)| matches!(action, Action::Help | Action::Quit));
    for (is_last, (hint, action)) in
        last.into_iter().rev().map(|offer| (true, offer)).chain(first.into_iter().map(|offer| (false, offer)))
    {
        if hint.width() > area.width.into() {
            break;
        }
        let used = if is_last { canvas.put_right(area, hint) } else { canvas.put(area, hint) };
        area = if is_last { Rect { width: area.width - used.width, ..area } } else { after(area, used.width) };
        canvas.targets.push((used, Target::Action(action)));
    }
}

/// The share of the current step that is done, where its end is known.
fn share(work: &Work) -> Option<f64> {
    let step = work.step.as_ref()?;
    Some((step.done as f64 / step.total.filter(|&total| total > 0)? as f64).min(1.0))
}

fn progress(work: &Work) -> Row {
    const SPINNER: [&str; 4] = ["◐ ", "◓ ", "◑ ", "◒ "];
    let what = work.step.as_ref().map_or("working", |step| &step.what);
    let percent = share(work).map(|share| muted(format!("  {:.0}%", share * 100.0)));
    row([tint(SPINNER[work.ticks % SPINNER.len()], theme::BLUE), plain(what)].into_iter().chain(percent))
}

fn loading(canvas: &mut Canvas, area: Rect, work: &Work) {
    let place = area.centered(Constraint::Length(56), Constraint::Length(2));
    let width = usize::from(place.width);
    let bar = share(work).map(|share| {
        let done = (share * width as f64) as usize;
        row([tint("━".repeat(done), theme::BLUE), muted("─".repeat(width - done))])
    });
    canvas.lines(place, [progress(work), bar.unwrap_or_else(|| muted("─".repeat(width)).into())]);
}
