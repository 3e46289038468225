//! Times ResNet-18 on one thread, and prints the result and one image's features as JSON.
//!
//! `cargo run --release -p essai-nn --example resnet -- model.safetensors`

use std::time::Instant;

use essai_nn::{ResNet18, ResNetPass};

const SIDE: usize = 224;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("name a safetensors file of ResNet-18")?;
    let start = Instant::now();
    let net = ResNet18::from_safetensors(&std::fs::read(path)?)?;
    let load = start.elapsed().as_secs_f64();

    let image: Vec<u8> = (0..3 * SIDE * SIDE).map(|i| (i * i / 977 % 256) as u8).collect();
    let pass = &mut ResNetPass::default();
    let [single, batched] = [(1, 25), (12, 5)].map(|(count, rounds)| {
        let mut seconds = vec![0.0; rounds];
        seconds.fill_with(|| {
            let start = Instant::now();
            std::hint::black_box(net.features(&vec![&image[..]; count], SIDE, SIDE, pass));
            start.elapsed().as_secs_f64() / count as f64
        });
        seconds.sort_by(f64::total_cmp);
        seconds[rounds / 2]
    });
    let features = net.features(&[&image], SIDE, SIDE, pass).row(0);
    println!(
        r#"{{"load": {load}, "single": {single}, "batched": {batched}, "features": {features:?}}}"#
    );
    Ok(())
}
