//! The localizer beside `benches/peers/localizer.py`, which is JAX: thesis recipe, free policy,
//! budget 5, maze A.

use std::time::Instant;

use anyhow::{Result, bail};

use super::{medians, print_header};
use crate::programs::{Essai, Python, json, number, output, root};

/// Cell, batch, epochs and the ratio that we aim for.
const CASES: [(&str, u32, u32, f64); 4] =
    [("rnn", 32, 100, 4.0), ("gru", 32, 50, 2.2), ("rnn", 1, 30, 2.0), ("rnn", 256, 100, 2.0)];
const SPEED: &str = "/timing/episodes_per_second";

pub fn run(arguments: &[String]) -> Result<()> {
    let essai = Essai::build()?;
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => beside_jax(&essai, &CASES, 50),
        ["hidden"] => [10, 24, 64, 100, 256].into_iter().try_for_each(|hidden| {
            let epochs = (1500 / hidden).min(100);
            beside_jax(&essai, &[("rnn", 32, epochs, 2.0), ("gru", 32, epochs / 2, 2.0)], hidden)
        }),
        ["threads"] => threads(&essai),
        _ => bail!("usage: cargo xtask compare localizer [hidden | threads]"),
    }
}

fn beside_jax(essai: &Essai, cases: &[(&str, u32, u32, f64)], hidden: u32) -> Result<()> {
    let python = Python::with("localizer", &["jax", "numpy"])?;
    println!("\nHidden size {hidden}, one thread, thousands of episodes a second, median of 3:");
    print_header(&["Cell", "Batch", "JAX", "essai", "Ratio", "Target", "essai, AVX2", "Ratio"]);
    for &(cell, batch, epochs, target) in cases {
        let flags = format!("--cell {cell} --batch {batch} --epochs {epochs} --hidden {hidden}");
        let ours = |level: &str| {
            let mut command = essai.single("localize");
            command
                .args(["maze-a", "--recipe", "thesis"])
                .args(flags.split(' '))
                .env("ESSAI_SIMD", level);
            number(&json(&mut command)?, SPEED)
        };
        let mut peer = python.script("localizer.py");
        peer.arg("--map").arg(root().join("crates/essai-world/mazes/a.txt")).args(flags.split(' '));
        let [jax, best, avx2] = medians(3, || {
            Ok([number(&json(&mut peer)?, "/episodes_per_second")?, ours("")?, ours("avx2")?]
                .map(|x| x / 1e3))
        })?;
        let (ratio, capped) = (best / jax, avx2 / jax);
        println!(
            "| {cell} | {batch} | {jax:.0} | {best:.0} | {ratio:.2} | {target} | {avx2:.0} | {capped:.2} |"
        );
    }
    Ok(())
}

/// Times whole sweeps of table 6.1, from start to report.
fn threads(essai: &Essai) -> Result<()> {
    let out = root().join("target/peers/localizer-sweep");
    let seconds = |threads: &str| {
        let mut command = essai.command();
        command.arg("sweep").arg(root().join("configs/localizer-thesis.toml"));
        command.args(["--set", "seeds=1", "--threads", threads, "--out"]).arg(&out);
        if out.exists() {
            std::fs::remove_dir_all(&out)?;
        }
        let clock = Instant::now();
        output(&mut command).map(|_| clock.elapsed().as_secs_f64())
    };
    let [one, two] = medians(3, || Ok([seconds("1")?, seconds("2")?]))?;
    print_header(&["One thread", "Two threads", "Ratio", "Target"]);
    println!("| {one:.2} s | {two:.2} s | {:.2} | 1.8 |", one / two);
    Ok(())
}
