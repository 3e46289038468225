//! ResNet-18 beside `benches/peers/resnet.py`: ONNX Runtime, and NumPy's matrix product.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{medians, print_header};
use crate::programs::{Python, json, number, root};

/// Multiplications and additions in the convolutions of one 224 x 224 image, done the plain way.
const OPERATIONS: f64 = 2.0 * 1_813_561_344.0;

pub fn run(arguments: &[String]) -> Result<()> {
    ensure!(arguments.len() < 2, "usage: cargo xtask compare resnet [WEIGHTS]");
    let packages = ["huggingface_hub", "numpy", "onnx", "onnxruntime", "safetensors"];
    let python = Python::with("onnxruntime", &packages)?;
    let mut difference = 0.0_f64;
    let [peer_single, peer_batched, single, batched, rate] = medians(3, || {
        let peer = json(python.script("resnet.py").args(arguments))?;
        let mut example = Command::new(env!("CARGO"));
        example.args(["run", "--quiet", "--release", "-p", "essai-nn", "--example", "resnet"]);
        example.arg("--manifest-path").arg(root().join("Cargo.toml"));
        let ours = json(example.arg("--").arg(peer["weights"].as_str().context("no weights")?))?;
        for feature in (0..512).map(|k| format!("/features/{k}")) {
            difference =
                difference.max((number(&ours, &feature)? - number(&peer, &feature)?).abs());
        }
        Ok([
            number(&peer, "/single")?,
            number(&peer, "/batched")?,
            number(&ours, "/single")?,
            number(&ours, "/batched")?,
            number(&peer, "/product_flops")?,
        ])
    })?;

    println!("\nOne thread, milliseconds an image of 224 x 224, median of 3.");
    println!("NumPy's best f32 product runs at {:.0} GFLOP/s. Target share: 60%.", rate / 1e9);
    print_header(&[
        "Images at once",
        "ONNX Runtime",
        "essai",
        "Ratio",
        "Share of the product's rate",
    ]);
    for (count, theirs, ours) in [(1, peer_single, single), (12, peer_batched, batched)] {
        let (ratio, share) = (theirs / ours, 100.0 * OPERATIONS / ours / rate);
        println!(
            "| {count} | {:.1} | {:.1} | {ratio:.2} | {share:.0}% |",
            1e3 * theirs,
            1e3 * ours
        );
    }
    println!("\nThe features differ by at most {difference:.1e}.");
    ensure!(difference < 1e-5, "the features differ");
    Ok(())
}
