//! The chores print Markdown, so that their tables can go into the docs as they are.

/// The first two lines of a table.
pub fn header(columns: &[&str]) -> String {
    format!("| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()))
}
