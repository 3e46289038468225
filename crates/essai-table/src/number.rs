//! Numbers as spreadsheets in any locale write them.

use std::sync::OnceLock;

/// What the start of the table shows about its decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
    /// A comma, and some cell such as `1.234,5` shows that points stand between thousands.
    CommaAfterPoints,
    /// Some cells prove a point and others a comma.
    Mixed,
    Unknown,
}

/// How one column writes its numbers.
pub(crate) struct Notation {
    mark: DecimalMark,
    /// The first currency read. Sums in two currencies cannot be compared.
    currency: OnceLock<char>,
}

impl From<DecimalMark> for Notation {
    fn from(mark: DecimalMark) -> Self {
        Self { mark, currency: OnceLock::new() }
    }
}

/// Marks between thousands that are never decimal marks.
const SPACES: [char; 3] = [' ', '\'', '’'];
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];
pub(crate) const NOT_A_NUMBER: &str = "is not a number";
const AMBIGUOUS: &str =
    "could have a decimal mark or a thousands separator; save numbers without digit grouping";
const OTHER_CURRENCY: &str = "is in another currency than the cells above it; convert them to one";

/// Whether `text` is an integer with `mark` between its thousands, as in `12,345`.
fn is_grouped(text: &str, mark: char) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && digits(first)
            && rest.split(mark).all(|group| group.len() == 3 && digits(group))
    })
}

/// The value of a label or a name that is only a finite number, with either decimal mark.
///
/// Unlike [`Row::number`](crate::Row::number), it takes no grouping, percent sign or currency.
pub fn bare_number(text: &str) -> Option<f64> {
    text.replace(',', ".").replace('−', "-").parse().ok().filter(|value: &f64| value.is_finite())
}

/// The decimal mark that this cell proves, if it proves one.
pub(crate) fn evidence(cell: &str) -> Option<DecimalMark> {
    let digits = cell.trim_matches(|c: char| !c.is_ascii_digit() && c != '.' && c != ',');
    let last = digits.chars().rfind(|c| matches!(c, '.' | ','))?;
    let mark = match last {
        ',' if digits.contains('.') => DecimalMark::CommaAfterPoints,
        ',' => DecimalMark::Comma,
        _ => DecimalMark::Point,
    };
    (!is_grouped(digits, last) && parse(cell, &DecimalMark::Unknown.into()).is_ok()).then_some(mark)
}

/// A finite number, or why the cell is none.
#[inline]
pub(crate) fn parse(cell: &str, notation: &Notation) -> Result<f64, &'static str> {
    let value = match notation.mark {
        DecimalMark::Comma | DecimalMark::Mixed if is_grouped(cell, '.') => Err(AMBIGUOUS),
        DecimalMark::CommaAfterPoints if is_grouped(cell, '.') => {
            cell.replace('.', "").parse().map_err(|_| NOT_A_NUMBER)
        }
        _ => cell.parse().or_else(|_| parse_local(cell, notation)),
    }?;
    if f64::is_finite(value) { Ok(value) } else { Err("is not a finite number") }
}

/// The sign and the amount in a cell with one currency sign. Accountants put a loss in brackets.
fn money(cell: &str) -> Option<(char, String)> {
    let sign = cell.chars().find(|c| CURRENCIES.contains(c))?;
    let (before, after) = cell.split_once(sign)?;
    let outside = |part: &str| !part.contains(|c: char| c.is_ascii_digit());
    if after.contains(CURRENCIES) || !(outside(before) || outside(after)) {
        return None;
    }
    let bare = [before.trim(), after.trim()].concat();
    let loss = bare.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    Some((sign, loss.map(|size| format!("-{size}")).unwrap_or(bare)))
}

/// The spellings that `str::parse` refuses: commas, grouping, percentages, money and the
/// typographic minus.
fn parse_local(cell: &str, notation: &Notation) -> Result<f64, &'static str> {
    if let Some(percent) = cell.strip_suffix('%').filter(|rest| !rest.contains('%')) {
        return parse(percent.trim_end(), notation).map(|value| value / 100.0);
    }
    if let Some((sign, amount)) = money(cell) {
        let value = parse(&amount, notation)?;
        let is_same = *notation.currency.get_or_init(|| sign) == sign;
        return is_same.then_some(value).ok_or(OTHER_CURRENCY);
    }
    if let Some(size) = cell.strip_prefix('−').filter(|rest| !rest.starts_with(['−', '-'])) {
        return parse(size, notation).map(|value| -value);
    }
    let whole = cell.split(['.', ',']).next().unwrap_or(cell);
    if let Some(&space) = SPACES.iter().find(|&&space| is_grouped(whole, space)) {
        return cell.replace(space, "").replace(',', ".").parse().map_err(|_| NOT_A_NUMBER);
    }
    let (comma, mark) = (cell.rfind(',').ok_or(NOT_A_NUMBER)?, notation.mark);
    let plain = match cell.rfind('.') {
        Some(point) if point > comma && is_grouped(&cell[..point], ',') => cell.replace(',', ""),
        Some(_) if is_grouped(&cell[..comma], '.') => cell.replace('.', "").replace(',', "."),
        Some(_) => return Err(NOT_A_NUMBER),
        None if !is_grouped(cell, ',') => cell.replace(',', "."),
        None if mark == DecimalMark::Point || cell[..comma].contains(',') => cell.replace(',', ""),
        None if matches!(mark, DecimalMark::Mixed | DecimalMark::Unknown) => return Err(AMBIGUOUS),
        None => cell.replace(',', "."),
    };
    plain.parse().map_err(|_| NOT_A_NUMBER)
}
