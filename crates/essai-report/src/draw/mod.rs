//! Charts, each in three forms: for the page, as a picture of its own, and as numbers.

mod axis;
pub(crate) mod bars;
mod categories;
pub(crate) mod gallery;
pub(crate) mod heatmap;
pub(crate) mod lines;
pub(crate) mod numbers;
mod svg;

use essai_sweep::Table;
use maud::Markup;

pub(crate) use self::svg::Picture;

pub(crate) struct Plot {
    /// What the page shows. Its legend is HTML, which stays legible at any width.
    pub shown: Markup,
    pub picture: Picture,
    /// All that is plotted, whatever the drawing leaves out.
    pub numbers: Table,
}

/// The colour of labels.
pub(crate) const INK: Rgb = Rgb(0x4a, 0x51, 0x5c);

/// Hues that stay apart under the common forms of colour blindness.
pub(crate) const PALETTE: [Rgb; 8] = [
    Rgb(0x1f, 0x63, 0xb5),
    Rgb(0xe0, 0x6c, 0x00),
    Rgb(0x00, 0x94, 0x6e),
    Rgb(0xc2, 0x3b, 0x7a),
    Rgb(0x6b, 0x4f, 0xc0),
    Rgb(0xb0, 0x8f, 0x00),
    Rgb(0x3a, 0xa8, 0xdc),
    Rgb(0x55, 0x5b, 0x66),
];

/// A colour; it displays as CSS.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rgb(pub u8, pub u8, pub u8);

impl std::fmt::Display for Rgb {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "#{:02x}{:02x}{:02x}", self.0, self.1, self.2)
    }
}

/// The least and greatest of the finite `values`.
pub(crate) fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.filter(|value| value.is_finite()).map(|value| (value, value));
    finite.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}
