//! Reading recordings beside `benches/peers/bag.py`, which is rosbags.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{medians, print_header};
use crate::programs::{Essai, Python, json, number, output};

/// The file, how it is made, and the target ratio.
const FILES: [(&str, &str, u8); 8] = [
    ("plain.bag", "--scans 10000 --images 175", 5),
    ("lz4.bag", "--compression lz4 --scans 10000 --images 175", 5),
    ("plain.mcap", "--mcap --scans 10000 --images 175", 5),
    ("clean-lz4.bag", "--compression lz4 --clean --scans 10000 --images 175", 5),
    ("tiny.bag", "--beams 8 --scans 20000 --images 0", 5),
    ("tiny.mcap", "--mcap --beams 8 --scans 20000 --images 0", 5),
    ("bz2.bag", "--compression bz2 --scans 2000 --images 35", 1),
    ("clean-bz2.bag", "--compression bz2 --clean --scans 2000 --images 35", 1),
];
/// Runs a command, and prints the most memory that it held, in KiB on Linux.
const PEAK_MEMORY: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

pub fn run(arguments: &[String]) -> Result<()> {
    let compare = match arguments {
        [] => speed,
        [word] if word == "memory" => memory,
        _ => bail!("usage: cargo xtask compare bag [memory]"),
    };
    compare(&Essai::build()?, &Python::with("rosbags", &["rosbags==0.11.*"])?)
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

fn speed(essai: &Essai, python: &Python) -> Result<()> {
    let mut rows = Vec::new();
    for (name, flags, target) in FILES {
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
        rows.push(format!(
            "| {name} | {size:.1} | {peer:.0} | {one:.1} | {ratio:.1} | {target} | {gain:.2} |"
        ));
    }
    println!("\nMilliseconds to decode every scan and image on one thread, median of 3.");
    println!("Target gain from two threads on bz2: 1.8.");
    print_header(&["File", "MB", "rosbags", "essai", "Ratio", "Target", "Gain from two threads"]);
    println!("{}", rows.join("\n"));
    Ok(())
}

fn memory(essai: &Essai, python: &Python) -> Result<()> {
    let path = make(python, "large.bag", "--scans 200000 --images 3500")?;
    let peak = |flags: &[&str]| -> Result<f64> {
        let mut command = std::process::Command::new("python3");
        command.args(["-c", PEAK_MEMORY]).arg(essai.command().get_program());
        command.current_dir(&python.folder).arg("inspect").arg(&path).args(flags);
        Ok(output(&mut command)?.trim().parse::<f64>()? * 1024.0 / 1e6)
    };
    let (size, peaks) =
        (path.metadata()?.len() as f64 / 1e6, (peak(&[]), peak(&["--out", "page", "--overwrite"])));
    std::fs::remove_file(&path)?;
    println!("\nPeak resident MB, which bounds the heap. Target: under 200.");
    print_header(&["Recording, MB", "inspect", "inspect --out"]);
    println!("| {size:.0} | {:.0} | {:.0} |", peaks.0?, peaks.1?);
    Ok(())
}
