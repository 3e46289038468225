//! ARCHITECTURE.md gives the real graph of crates.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::folder::root;

#[test]
fn the_table_of_crates_agrees_with_the_manifests() {
    let page = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let mut written = BTreeMap::new();
    for row in page.lines().filter(|line| line.starts_with("| `essai")) {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        let uses: BTreeSet<&str> = cells[3].split_terminator(", ").collect();
        written.insert(cells[1].trim_matches('`'), uses);
    }

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(root());
    let metadata: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    let mut real = BTreeMap::new();
    for package in metadata["packages"].as_array().unwrap() {
        let uses: BTreeSet<&str> = (package["dependencies"].as_array().unwrap().iter())
            .filter(|dependency| dependency["kind"].is_null())
            .filter_map(|dependency| dependency["name"].as_str()?.strip_prefix("essai-"))
            .collect();
        if package["publish"].is_null() {
            real.insert(package["name"].as_str().unwrap(), uses);
        }
    }
    assert_eq!(written, real);
}
