//! Keeps text from running as a spreadsheet formula.

use std::borrow::Cow;

/// Whether `text`, past any apostrophes and spaces, would start a formula.
///
/// Looking past apostrophes makes the escape reversible: `'=x` is escaped too.
fn needs_escape(text: &str) -> bool {
    let bare = text.trim_start_matches(['\'', ' ']);
    bare.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !bare.parse::<f64>().is_ok_and(f64::is_finite)
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
///
/// Text that spells a number, such as `-3`, stays as it is. [`unescape`] is the exact inverse.
pub fn escape(text: &str) -> Cow<'_, str> {
    if needs_escape(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`escape`], and leaves any other text alone.
#[inline]
pub fn unescape(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_escape(rest)).unwrap_or(text)
}
