//! Reading recordings beside `benches/peers/bag.py`, which is rosbags.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{Job, Sheet};
use crate::measure::{medians, usage};
use crate::programs::{Essai, Python, json, number, output};

const PLAIN: Job = Job { name: "Reading a bag: plain, lz4 or MCAP", peer: "rosbags", target: 5.0 };
const BZ2: Job = Job { name: "Reading a bz2 bag", peer: "rosbags", target: 2.0 };
/// The file, and how it is made.
const FILES: [(&str, &str, Job); 8] = [
    ("plain.bag", "--scans 10000 --images 175", PLAIN),
    ("lz4.bag", "--compression lz4 --scans 10000 --images 175", PLAIN),
    ("plain.mcap", "--mcap --scans 10000 --images 175", PLAIN),
    ("clean-lz4.bag", "--compression lz4 --clean --scans 10000 --images 175", PLAIN),
    ("tiny.bag", "--beams 8 --scans 20000 --images 0", PLAIN),
    ("tiny.mcap", "--mcap --beams 8 --scans 20000 --images 0", PLAIN),
    ("bz2.bag", "--compression bz2 --scans 2000 --images 35", BZ2),
    ("clean-bz2.bag", "--compression bz2 --clean --scans 2000 --images 35", BZ2),
];

pub fn run(arguments: &[String], sheet: &mut Sheet) -> Result<()> {
    let compare = match arguments {
        [] => speed,
        [word] if word == "memory" => memory,
        _ => bail!("usage: cargo xtask compare bag [memory]"),
    };
    compare(&Essai::build()?, &Python::with("rosbags", &["rosbags==0.11.*"])?, sheet)
}

/// The file is kept for the next time.
fn make(python: &Python, name: &str, flags: &str) -> Result<PathBuf> {
    let path = python.folder.join(name);
    if !path.exists() {
        eprintln!("writing {}", path.display());
        output(python.script("bag.py").arg("make").arg(&path).args(flags.split(' ')))?;
    }
    Ok(path)
}

fn speed(essai: &Essai, python: &Python, sheet: &mut Sheet) -> Result<()> {
    let mut rows = Vec::new();
    for (name, flags, job) in FILES {
        let path = make(python, name, flags)?;
        let [peer, one, two] = medians(3, || {
            let peer = json(python.script("bag.py").arg("time").arg(&path))?;
            let ours = |threads| {
                let run = json(
                    essai.command().args(["inspect", "--json", "--threads", threads]).arg(&path),
                )?;
                for count in ["scans", "beams", "images", "checksum"] {
                    let theirs = number(&peer, &format!("/{count}"))?;
                    ensure!(
                        number(&run, &format!("/metrics/{count}"))? == theirs,
                        "{name}: {count} differs"
                    );
                }
                number(&run, "/timing/read_seconds")
            };
            Ok([number(&peer, "/seconds")?, ours("1")?, ours("2")?].map(|seconds| 1e3 * seconds))
        })?;
        let (size, ratio, gain) = (path.metadata()?.len() as f64 / 1e6, peer / one, one / two);
        let target = job.target;
        sheet.ratio(job, name, ratio);
        rows.push(format!(
            "| {name} | {size:.1} | {peer:.0} | {one:.1} | {ratio:.1} | {target} | {gain:.2} |"
        ));
    }
    writeln!(sheet, "\nMilliseconds to decode every scan and image on one thread, median of 3.")?;
    writeln!(sheet, "Target gain from two threads on bz2: 1.8.")?;
    sheet.header(&[
        "File",
        "MB",
        "rosbags",
        "essai",
        "Ratio",
        "Target",
        "Gain from two threads",
    ])?;
    writeln!(sheet, "{}", rows.join("\n"))?;
    Ok(())
}

fn memory(essai: &Essai, python: &Python, sheet: &mut Sheet) -> Result<()> {
    let path = make(python, "large.bag", "--scans 200000 --images 3500")?;
    let peak = |flags: &[&str]| -> Result<f64> {
        let mut command = essai.command();
        command.current_dir(&python.folder).arg("inspect").arg(&path).args(flags);
        Ok(usage(&mut command)?.megabytes)
    };
    let (size, peaks) =
        (path.metadata()?.len() as f64 / 1e6, (peak(&[]), peak(&["--out", "page", "--overwrite"])));
    std::fs::remove_file(&path)?;
    writeln!(sheet, "\nPeak resident MB, which bounds the heap. Target: under 200.")?;
    sheet.header(&["Recording, MB", "inspect", "inspect --out"])?;
    writeln!(sheet, "| {size:.0} | {:.0} | {:.0} |", peaks.0?, peaks.1?)?;
    Ok(())
}
