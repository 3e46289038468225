//! ResNet-18 beside `benches/peers/resnet.py`: ONNX Runtime, and NumPy's matrix product.

use anyhow::{Context, Result, ensure};

use super::{Job, Sheet};
use crate::measure::medians;
use crate::programs::{Essai, Python, json, number};

const JOB: Job = Job { name: "ResNet-18 features", peer: "ONNX Runtime", target: 2.0 };
/// Multiplications and additions in the convolutions of one 224 x 224 image, done the plain way.
const OPERATIONS: f64 = 2.0 * 1_813_561_344.0;

pub fn run(arguments: &[String], sheet: &mut Sheet) -> Result<()> {
    ensure!(arguments.len() < 2, "usage: cargo xtask compare resnet [WEIGHTS]");
    let packages = ["huggingface_hub", "numpy", "onnx", "onnxruntime", "safetensors"];
    let python = Python::with("onnxruntime", &packages)?;
    let example = Essai::example("essai-nn", "resnet")?;
    let mut difference = 0.0_f64;
    let [peer_single, peer_batched, single, batched, rate] = medians(3, || {
        let peer = json(python.script("resnet.py").args(arguments))?;
        let ours = json(example.command().arg(peer["weights"].as_str().context("no weights")?))?;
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

    writeln!(sheet, "\nOne thread, milliseconds an image of 224 x 224, median of 3.")?;
    writeln!(
        sheet,
        "NumPy's best f32 product runs at {:.0} GFLOP/s. Target share: 60%.",
        rate / 1e9
    )?;
    sheet.header(&[
        "Images at once",
        "ONNX Runtime",
        "essai",
        "Ratio",
        "Share of the product's rate",
    ])?;
    for (count, theirs, ours) in [(1, peer_single, single), (12, peer_batched, batched)] {
        let (ratio, share) = (theirs / ours, 100.0 * OPERATIONS / ours / rate);
        sheet.ratio(JOB, format!("batch of {count}"), ratio);
        writeln!(
            sheet,
            "| {count} | {:.1} | {:.1} | {ratio:.2} | {share:.0}% |",
            1e3 * theirs,
            1e3 * ours
        )?;
    }
    writeln!(sheet, "\nThe features differ by at most {difference:.1e}.")?;
    ensure!(difference < 1e-5, "the features differ");
    Ok(())
}
