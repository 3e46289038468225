//! The docs' commands work, and their links lead somewhere.
//!
//! A page's blocks are taken top to bottom in one empty folder that holds a copy of `configs/`. One
//! marked like `csv title="trials.csv"` is written to that file, and one marked `sh` is run. One
//! marked `sh no-run` needs a cluster, outside data or minutes, so only its flags are checked.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use rayon::prelude::*;

use crate::folder::{Folder, root};

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[derive(Default)]
struct Page {
    /// Each block's mark and text.
    blocks: Vec<(String, String)>,
    links: Vec<String>,
    anchors: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let (mut page, mut text) = (Self::default(), String::new());
        for event in Parser::new_ext(&fs::read_to_string(path).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let mark = if let CodeBlockKind::Fenced(mark) = &kind { mark } else { "" };
                    page.blocks.push((mark.to_owned(), String::new()));
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().1 = text.clone(),
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => {
                    let mut anchor = text.to_lowercase().replace(' ', "-");
                    anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
                    page.anchors.push(anchor);
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Text(part) | Event::Code(part) => text += &part,
                _ => {}
            }
        }
        page
    }
}

fn pages() -> HashMap<PathBuf, Page> {
    let mut paths = files_under(&root().join("docs"));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    let at_the_top = ["README.md", "ARCHITECTURE.md", "CHANGELOG.md", "crates/essai/README.md"];
    paths.extend(at_the_top.map(|name| root().join(name)));
    paths.into_iter().map(|path| (path.clone(), Page::read(&path))).collect()
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_linked_to() {
    let (pages, mut faults, mut reached) = (pages(), Vec::new(), Vec::new());
    for (path, page) in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let target = target.canonicalize().ok();
            let has_anchor =
                |target| Page::read(target).anchors.iter().any(|known| known == anchor);
            if !target.as_deref().is_some_and(|target| anchor.is_empty() || has_anchor(target)) {
                faults.push(format!("{}: no {link}", path.display()));
            }
            reached.extend(target.filter(|target| target != path));
        }
    }
    let is_lost =
        |path: &&PathBuf| path.starts_with(root().join("docs")) && !reached.contains(path);
    faults.extend(pages.keys().filter(is_lost).map(|path| format!("no link to {path:?}")));
    assert_none(&faults);
}

#[test]
fn every_subcommand_and_flag_shown_exists() {
    let (folder, mut helps, mut faults) = (Folder::with(&[]), HashMap::new(), Vec::new());
    for (path, page) in pages() {
        for (_, text) in page.blocks.iter().filter(|block| block.0.split(' ').next() == Some("sh"))
        {
            let text = text.replace("\\\n", " ").replace("cargo xtask sweep", "essai sweep");
            let lines = text.lines().filter_map(|line| line.split('#').next());
            for command in lines.flat_map(|line| line.split(['|', '&', ';'])) {
                let words: Vec<&str> = command.split_whitespace().collect();
                let ["essai", subcommand, rest @ ..] = &words[..] else { continue };
                let help = (helps.entry(subcommand.to_string()))
                    .or_insert_with(|| folder.essai(&format!("{subcommand} --help")));
                let is_known = |help: &String, flag: &&str| {
                    let name = flag.split('=').next();
                    help.split([' ', '\n', '[', '=', ',']).any(|word| Some(word) == name)
                };
                let mut flags = rest.iter().filter(|word| word.starts_with("--"));
                if !help.as_ref().is_ok_and(|help| flags.all(|flag| is_known(help, flag))) {
                    faults.push(format!("{}: {command}", path.display()));
                }
            }
        }
    }
    assert!(
        helps.len() >= essai::registry().kinds().len(),
        "the docs show only {:?}",
        helps.keys()
    );
    assert_none(&faults);
}

/// `ESSAI_BIN` may name the folder of a release build, and `ESSAI_PAGE` the end of one page's path.
#[test]
#[ignore = "needs bash, and minutes unless ESSAI_BIN names the folder of a release build"]
fn every_command_shown_succeeds() {
    let built = || Path::new(env!("CARGO_BIN_EXE_essai")).parent().unwrap().to_owned();
    let first = env::var_os("ESSAI_BIN").map_or_else(built, |folder| root().join(folder));
    assert!(first.join("essai").exists(), "no essai in {first:?}");
    let search = format!("{}:{}", first.display(), env::var("PATH").unwrap());
    let mut pages = pages();
    pages.retain(|path, _| path.ends_with(env::var("ESSAI_PAGE").unwrap_or_default()));
    assert!(!pages.is_empty());
    let follow = |(path, page): (PathBuf, Page)| {
        let folder = Folder::with(&[]);
        let write = |name: &Path, content: &[u8]| {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        };
        for config in files_under(&root().join("configs")) {
            write(config.strip_prefix(root()).unwrap(), &fs::read(&config).unwrap());
        }
        for (mark, text) in page.blocks {
            if let Some((_, name)) = mark.split_once(" title=") {
                write(Path::new(name.trim_matches('"')), text.as_bytes());
            } else if mark == "sh" {
                let mut bash = Command::new("bash");
                bash.args(["-euo", "pipefail", "-c", &text]).current_dir(folder.path());
                bash.env("PATH", &search).env("ESSAI_CACHE", folder.path().join("cache"));
                let ended = bash.stdin(Stdio::null()).output().unwrap();
                if !ended.status.success() {
                    let errors = String::from_utf8_lossy(&ended.stderr);
                    return Some(format!("{}:\n{text}{errors}", path.display()));
                }
            }
        }
        None
    };
    assert_none(&pages.into_par_iter().filter_map(follow).collect::<Vec<_>>());
}
