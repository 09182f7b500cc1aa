//! Last words that name no process, waiting for the banner that follows them.

use crate::model::Text;

/// A banner comes within this many bytes of the message that explains it.
const REACH: u64 = 8 << 10;

/// The messages of one kind that no banner has taken yet.
pub struct Loose {
    kind: u16,
    text: Text,
    /// The `what():` that follows `terminate called`.
    rest: Option<Text>,
    pub position: u64,
    last_position: u64,
    count: u32,
    /// They differ, so it is open which process said which.
    is_doubtful: bool,
    /// A process has it, or an event says the same.
    is_kept: bool,
}

impl Loose {
    pub fn text(&self) -> Text {
        self.rest.as_ref().map_or_else(|| self.text.clone(), |rest| format!("{} {rest}", self.text).into())
    }
}

/// The loose messages of one stream. What no process gets is handed to `stray`, with its position.
#[derive(Default)]
pub struct Mailbox(Vec<Loose>);

impl Mailbox {
    pub fn add(&mut self, text: Text, kind: u16, position: u64, is_kept: bool, stray: &mut impl FnMut(Text, u64)) {
        self.expire(position, stray);
        let mut loose =
            Loose { kind, text, rest: None, position, last_position: position, count: 1, is_doubtful: false, is_kept };
        if let Some(index) = self.0.iter().position(|earlier| earlier.kind == kind) {
            let earlier = self.0.remove(index);
            let count = earlier.count.saturating_add(1);
            if earlier.text == loose.text {
                loose = Loose { count, last_position: position, ..earlier };
            } else {
                discard(&earlier, stray);
                loose = Loose { count, is_doubtful: true, ..loose };
            }
        }
        self.0.push(loose);
    }

    pub fn add_rest(&mut self, rest: Text, position: u64, stray: &mut impl FnMut(Text, u64)) {
        let Some(last) =
            self.0.iter_mut().rfind(|last| position - last.last_position < REACH / 8 && last.kind != GPU_ERROR)
        else {
            return self.add(rest, 0, position, false, stray);
        };
        if last.rest.as_ref().is_some_and(|earlier| *earlier != rest) {
            discard(last, stray);
            (last.is_doubtful, last.is_kept) = (true, false);
        }
        (last.rest, last.last_position) = (Some(rest), position);
    }

    /// The messages that belong to a process that reports an abort here, each with its position.
    pub fn take(&mut self, position: u64, stray: &mut impl FnMut(Text, u64)) -> Vec<(Text, u64)> {
        self.expire(position, stray);
        let mut taken = Vec::new();
        for loose in &mut self.0 {
            (loose.count, loose.last_position) = (loose.count - 1, position);
            if !loose.is_doubtful {
                loose.is_kept = true;
                taken.push((loose.text(), loose.position));
            }
        }
        self.0.extract_if(.., |loose| loose.count == 0).for_each(|loose| discard(&loose, stray));
        taken
    }

    /// What is left at the end of the log. `offer` says whether it took a message.
    pub fn finish(self, mut offer: impl FnMut(&Loose) -> bool, stray: &mut impl FnMut(Text, u64)) {
        self.0.iter().filter(|loose| loose.is_doubtful || !offer(loose)).for_each(|loose| discard(loose, stray));
    }

    fn expire(&mut self, position: u64, stray: &mut impl FnMut(Text, u64)) {
        self.0.extract_if(.., |loose| position - loose.last_position > REACH).for_each(|loose| discard(&loose, stray));
    }
}

/// The kind of the messages that repeat an event.
pub const GPU_ERROR: u16 = u16::MAX;

fn discard(loose: &Loose, stray: &mut impl FnMut(Text, u64)) {
    if !loose.is_kept {
        stray(loose.text(), loose.position);
    }
}
