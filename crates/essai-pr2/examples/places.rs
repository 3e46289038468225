//! Compares the image features on RTAB-Map's sample photographs, two laps of one route. A picture
//! of the second lap is placed rightly if its nearest one of the first lap shows the same place.
//!
//! `cargo run --release -p essai-pr2 --example places -- PHOTOGRAPHS samples_GT.bmp model.safetensors`

use std::error::Error;
use std::path::PathBuf;

use essai_pr2::vision::{CnnSettings, Extractor, Labelled, RgbImage, image, windows};

const PHOTOGRAPHS: usize = 84;
const FIRST_LAP: usize = 40;
/// Consecutive photographs that the trained network is told are one place.
const PLACE: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [folder, truth, weights] = &paths[..] else {
        return Err("name the folder of 1.jpg to 84.jpg, samples_GT.bmp and the weights".into());
    };
    let open = |k| Ok(image::open(folder.join(format!("{k}.jpg")))?.into_rgb8());
    let photographs = (1..=PHOTOGRAPHS).map(open).collect::<image::ImageResult<Vec<_>>>()?;
    let (known, queries) = photographs.split_at(FIRST_LAP);
    let truth = image::open(truth)?.into_luma8();
    let same_place = |query, k| truth.get_pixel(k as u32, (FIRST_LAP + query) as u32)[0] > 127;

    let labelled: Vec<Labelled> = known.iter().zip((0..).map(|k| k / PLACE)).collect();
    let resnet = Extractor::resnet18(&std::fs::read(weights)?)?;
    for count in [1, 8] {
        // There are too few photographs to set any aside, so the training ones choose the epoch.
        let settings = CnnSettings { epochs: 60, windows: count > 1 };
        let (cnn, _) = Extractor::train_cnn(&labelled, &labelled, settings, 0, |_| true)?;
        let pixels = Extractor::pixels(16, 12)?;
        for (name, extractor) in [("pixels", &pixels), ("cnn", &cnn), ("resnet18", &resnet)] {
            let mut cuts: Vec<RgbImage> = Vec::new();
            for (seed, image) in (0..).zip(known) {
                cuts.extend(
                    windows(count, seed).iter().map(|w| w.cut(image, extractor.input_size())),
                );
            }
            let memory = extractor.features_of_all(&cuts);
            let found = extractor.features_of_all(queries);
            let is_right =
                |&query: &usize| same_place(query, nearest(&memory, &found[query]) / count);
            let right = (0..queries.len()).filter(is_right).count();
            println!("{name}, {count} of each photograph: {right} of {}", queries.len());
        }
    }
    Ok(())
}

fn nearest(memory: &[Vec<f32>], query: &[f32]) -> usize {
    let closeness = |known: &Vec<f32>| known.iter().zip(query).map(|(a, b)| -(a - b).powi(2)).sum();
    essai_nn::argmax(&memory.iter().map(closeness).collect::<Vec<f32>>())
}
