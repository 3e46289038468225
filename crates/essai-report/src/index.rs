//! The page that links the reports of an output folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use essai_sweep::{Error, Results};
use maud::html;
use serde::{Deserialize, Serialize};

use crate::page::{self, GENERATOR};
use crate::{counts_text, update};

/// What the index says of a sweep, kept beside its page so that no store need be read.
const CARD: &str = ".card.json";

#[derive(Serialize, Deserialize)]
struct Card {
    kind: String,
    description: String,
    runs: String,
    whole: bool,
}

pub(crate) fn write_card(folder: &Path, results: &Results) -> Result<(), Error> {
    let (manifest, counts) = (results.manifest(), results.overall());
    let card = Card {
        kind: manifest.kind.clone(),
        description: manifest.description.clone(),
        runs: counts_text(counts),
        whole: counts.done == counts.total(),
    };
    update(&folder.join(CARD), serde_json::to_vec(&card).map_err(io::Error::from))
}

/// Writes `index.html` in `out`, with a link to each report below it, and gives its path.
///
/// Gives none, and writes nothing, if someone else's `index.html` is there.
pub fn write_index(out: &Path) -> Result<Option<PathBuf>, Error> {
    let path = out.join("index.html");
    if fs::read(&path).is_ok_and(|old| !String::from_utf8_lossy(&old).contains(GENERATOR)) {
        return Ok(None);
    }
    let card = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let card: Card = serde_json::from_slice(&fs::read(entry.path().join(CARD)).ok()?).ok()?;
        Some((entry.file_name().into_string().ok()?, card))
    };
    let mut cards: Vec<_> = fs::read_dir(out).map_err(Error::io(out))?.filter_map(card).collect();
    cards.sort_by(|a, b| a.0.cmp(&b.0));
    let body = html! {
        header { p.kind { "essai" } h1 { "Results" } }
        div.panels {
            @for (name, card) in &cards {
                a.card href=(page::link(&format!("{name}/report.html"))) {
                    p.kind { (card.kind) }
                    h3 { (name) }
                    p { (card.description) }
                    p.small.bad[!card.whole] { (card.runs) }
                }
            }
        }
    };
    update(&path, Ok(page::document("Results", &body).into_string().into_bytes()))?;
    Ok(Some(path))
}
