//! One line for one address, as text or JSON.
//!
//! Millions of lines may be asked for, and `fmt` or serde would take as long as the lookups. So these two write bytes.

mod json;
mod text;

pub use self::json::write_json;
pub use self::text::write_text;

/// Appends a number in a base up to 16.
fn push_number<const BASE: u64>(out: &mut Vec<u8>, mut number: u64) {
    let mut digits = [0; 20];
    let mut first = digits.len();
    while number > 0 || first == digits.len() {
        first -= 1;
        digits[first] = b"0123456789abcdef"[(number % BASE) as usize];
        number /= BASE;
    }
    out.extend_from_slice(&digits[first..]);
}

fn push_hex(out: &mut Vec<u8>, number: u64) {
    out.extend_from_slice(b"0x");
    push_number::<16>(out, number);
}
