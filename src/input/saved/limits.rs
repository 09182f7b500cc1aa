//! What keeps a damaged or endless report from filling memory.

use std::io::{self, Read};
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

/// Twice the most frames that the unwinder gives one stack.
const MOST_ITEMS: usize = 1 << 23;
/// The longest stretch without a quote is a group's list of members: some ten bytes for each.
const LONGEST_STRETCH: usize = 64 << 20;

/// Reads a list item by item.
pub fn each<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
    take: impl FnMut(T),
) -> Result<(), D::Error> {
    struct Each<T, F>(F, PhantomData<T>);

    impl<'de, T: Deserialize<'de>, F: FnMut(T)> Visitor<'de> for Each<T, F> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
            for _ in 0..=MOST_ITEMS {
                let Some(item) = list.next_element()? else { return Ok(()) };
                self.0(item);
            }
            Err(A::Error::custom(format!("a list has more than {MOST_ITEMS} items")))
        }
    }

    deserializer.deserialize_seq(Each(take, PhantomData))
}

pub fn list<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let mut items = Vec::new();
    each(deserializer, |item| items.push(item))?;
    Ok(items)
}

/// Fails in a string, a number or white space that does not end.
pub struct Tokens<R> {
    text: R,
    stretch: usize,
}

impl<R> Tokens<R> {
    pub fn new(text: R) -> Self {
        Self { text, stretch: 0 }
    }
}

impl<R: Read> Read for Tokens<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        let ends_a_token = |&at: &usize| at > 0 && buffer[at - 1] != b'\\';
        let last_quote = memchr::memrchr_iter(b'"', &buffer[..count]).find(ends_a_token);
        self.stretch = last_quote.map_or(self.stretch + count, |at| count - at);
        if self.stretch > LONGEST_STRETCH {
            return Err(io::Error::other(format!("one value is longer than {} MiB", LONGEST_STRETCH >> 20)));
        }
        Ok(count)
    }
}
