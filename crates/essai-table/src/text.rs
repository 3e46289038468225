//! Text that looks the same is the same.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// Marks that take no room: soft hyphen, zero-width space, direction marks, word joiner and BOM.
const INVISIBLE: [char; 6] = ['\u{ad}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{2060}', '\u{feff}'];
const SUMMARIES: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];

/// `text` as a table's cells give it, so that a typed label can be compared with them.
///
/// Accents are composed (Unicode's form NFC), every kind of space is a plain one, and invisible
/// marks are gone.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let odd_space = |c: char| !c.is_ascii() && c.is_whitespace();
    if text.is_ascii() || !text.contains(|c| odd_space(c) || INVISIBLE.contains(&c)) && is_nfc(text)
    {
        return text.into();
    }
    let visible = text.chars().filter(|c| !INVISIBLE.contains(c));
    visible.map(|c| if odd_space(c) { ' ' } else { c }).nfc().collect()
}

/// Whether two column names agree once case, spacing and punctuation are set aside.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    let (a, b) = (normalize(a), normalize(b));
    a == b || (letters(&a).next().is_some() && letters(&a).eq(letters(&b)))
}

/// Whether `name` is what people write at the head of a row of totals or of means.
pub fn is_summary(name: &str) -> bool {
    let name = name.trim_end_matches([':', ' ']);
    SUMMARIES.iter().any(|word| name.eq_ignore_ascii_case(word))
}
