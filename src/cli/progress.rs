//! A progress line on stderr, for work that takes over a second.

use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::model::{Progress, printable};

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn on_terminal() -> Progress {
    if !io::stderr().is_terminal() {
        return Progress::default();
    }
    Progress::new(|what, done, total| {
        let mut slot = bar();
        let bar = slot.get_or_insert_with(start);
        let share =
            total.filter(|&total| total > 0).map(|total| format!(" {:.0}%", 100.0 * done as f64 / total as f64));
        bar.set_message(format!("{}{}", printable(what), share.unwrap_or_default()));
    })
}

/// A bar that stays hidden for its first second.
fn start() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
    let hidden = ProgressBar::hidden().with_style(style);
    let waiting = hidden.clone();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_secs(1));
        let _not_being_cleared = bar();
        if !waiting.is_finished() {
            waiting.set_draw_target(ProgressDrawTarget::stderr());
            waiting.enable_steady_tick(Duration::from_millis(100));
        }
    });
    hidden
}

/// Takes the line away, before results are printed.
pub fn clear() {
    if let Some(bar) = bar().take() {
        bar.finish_and_clear();
    }
}
