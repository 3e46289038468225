//! Numbers as spreadsheets in any locale write them.

/// What the start of the table shows about its decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
    Unknown,
}

/// Marks between thousands that are never decimal marks.
const SPACES: [char; 4] = [' ', '\u{a0}', '\u{202f}', '\''];
const NOT_A_NUMBER: &str = "is not a number";
const AMBIGUOUS: &str =
    "could have a decimal mark or a thousands separator; save numbers without digit grouping";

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

/// The decimal mark that this cell proves, if it proves one.
pub(crate) fn evidence(cell: &str) -> Option<DecimalMark> {
    let last = cell.chars().rfind(|c| matches!(c, '.' | ','))?;
    (!is_grouped(cell, last) && parse(cell, DecimalMark::Unknown).is_ok())
        .then_some(if last == ',' { DecimalMark::Comma } else { DecimalMark::Point })
}

/// A finite number, or why the cell is none.
pub(crate) fn parse(cell: &str, mark: DecimalMark) -> Result<f64, &'static str> {
    if mark == DecimalMark::Comma && is_grouped(cell, '.') {
        return Err(AMBIGUOUS);
    }
    let value = cell.parse().or_else(|_| parse_local(cell, mark))?;
    if f64::is_finite(value) { Ok(value) } else { Err("is not a finite number") }
}

/// The spellings that `str::parse` refuses: commas, grouping, percentages and the typographic minus.
fn parse_local(cell: &str, mark: DecimalMark) -> Result<f64, &'static str> {
    if let Some(percent) = cell.strip_suffix('%').filter(|rest| !rest.contains('%')) {
        return parse(percent.trim_end(), mark).map(|value| value / 100.0);
    }
    if let Some(size) = cell.strip_prefix('−').filter(|rest| !rest.starts_with(['−', '-'])) {
        return parse(size, mark).map(|value| -value);
    }
    let whole = cell.split(['.', ',']).next().unwrap_or(cell);
    if let Some(&space) = SPACES.iter().find(|&&space| is_grouped(whole, space)) {
        return cell.replace(space, "").replace(',', ".").parse().map_err(|_| NOT_A_NUMBER);
    }
    let comma = cell.rfind(',').ok_or(NOT_A_NUMBER)?;
    let plain = match cell.rfind('.') {
        Some(point) if point > comma && is_grouped(&cell[..point], ',') => cell.replace(',', ""),
        Some(_) if is_grouped(&cell[..comma], '.') => cell.replace('.', "").replace(',', "."),
        Some(_) => return Err(NOT_A_NUMBER),
        None if mark == DecimalMark::Comma || !is_grouped(cell, ',') => cell.replace(',', "."),
        None if mark == DecimalMark::Point => cell.replace(',', ""),
        None => return Err(AMBIGUOUS),
    };
    plain.parse().map_err(|_| NOT_A_NUMBER)
}
