//! Image features, on pictures drawn here.

use essai_pr2::vision::*;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Red grows to the right and green downwards.
fn ramps() -> RgbImage {
    RgbImage::from_fn(256, 256, |x, y| Rgb([x as u8, y as u8, 7]))
}

/// Noisy stripes of any colour, width and phase. The label is their direction.
fn stripes(count: usize, seed: u64) -> Vec<(RgbImage, usize)> {
    let rng = &mut Pcg64::seed_from_u64(seed);
    let draw = |k: usize| {
        let (across, down) = [(1.0, 0.0), (0.0, 1.0), (0.7, 0.7)][k % 3];
        let (pitch, phase) = (rng.random_range(0.3..0.6), rng.random_range(0.0..7.0));
        let colour = [(); 3].map(|()| rng.random_range(30.0..100.0));
        let image = RgbImage::from_fn(64, 48, |x, y| {
            let wave = (phase + pitch * (across * f64::from(x) + down * f64::from(y))).sin();
            Rgb(colour.map(|c| (c * (1.0 + wave) + rng.random_range(0.0..50.0)) as u8))
        });
        (image, [4, 900, 17][k % 3])
    };
    (0..count).map(draw).collect()
}

fn borrowed(examples: &[(RgbImage, usize)]) -> Vec<Labelled<'_>> {
    examples.iter().map(|(image, label)| (image, *label)).collect()
}

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn pixels_are_local_means_in_reading_order() {
    let extractor = Extractor::pixels(8, 4).unwrap();
    let features = extractor.features(&ramps());
    assert_eq!((features.len(), extractor.width()), (96, 96));
    for (x, y) in [(1, 1), (6, 1), (3, 2)] {
        let exact = [32.0 * x as f32 + 15.5, 64.0 * y as f32 + 31.5, 7.0];
        let found = &features[3 * (8 * y + x)..][..3];
        assert!(found.iter().zip(exact).all(|(a, b)| (255.0 * a - b).abs() < 0.51), "{found:?}");
    }
    // Sampling in place of averaging would turn this black or white.
    let checks = RgbImage::from_fn(640, 480, |x, y| Rgb([255 * ((x + y) % 2) as u8; 3]));
    assert!(extractor.features(&checks).iter().all(|x| (x - 0.5).abs() < 0.01));
    assert_eq!(extractor.features(&reduce(&ramps(), (8, 4))), features);
    assert_eq!(extractor.features(&RgbImage::from_pixel(1, 1, Rgb([255; 3]))), [1.0; 96]);
    assert_eq!(extractor.features(&RgbImage::new(0, 5)), [0.0; 96]);
    for (width, height) in [(0, 4), (4, 257), (u32::MAX, u32::MAX)] {
        assert!(matches!(Extractor::pixels(width, height), Err(VisionError::Size { .. })));
    }
}

#[test]
fn windows_are_seeded_parts_of_the_image() {
    let all = windows(200, 1);
    assert_eq!((all[0], &all[..5]), (Window::WHOLE, &windows(5, 1)[..]));
    assert_ne!(all[1], windows(2, 2)[1]);
    let (image, mut corners) = (ramps(), std::collections::HashSet::new());
    for window in all {
        let cut = window.cut(&image, (64, 64));
        let (first, last) = (cut.get_pixel(0, 0), cut.get_pixel(63, 63));
        let (across, down) = (last[0] - first[0], last[1] - first[1]);
        assert!(across >= 175 && across.abs_diff(down) <= 2, "{across} x {down}");
        corners.insert(*first);
        assert_eq!(window.cut(&RgbImage::new(1, 3), (5, 2)).dimensions(), (5, 2));
    }
    assert!(corners.len() > 150);
}

#[test]
fn a_trained_network_tells_new_images_apart_and_is_saved_whole() {
    let [training, validation, test] =
        [(96, 1), (30, 2), (30, 3)].map(|(n, seed)| stripes(n, seed));
    let settings = CnnSettings { epochs: 6, windows: true };
    let (extractor, report) =
        Extractor::train_cnn(&borrowed(&training), &borrowed(&validation), settings, 0, |_| true)
            .unwrap();
    assert!(report.validation_accuracy > 0.9, "{report:?}");

    let features = |extractor: &Extractor, examples: &[(RgbImage, usize)]| {
        extractor.features_of_all(&examples.iter().map(|e| &e.0).collect::<Vec<_>>())
    };
    let distance =
        |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    let (known, unknown) = (features(&extractor, &validation), features(&extractor, &test));
    for (found, (image, label)) in unknown.iter().zip(&test) {
        let nearer = |&a: &usize, &b: &usize| {
            distance(&known[a], found).total_cmp(&distance(&known[b], found))
        };
        assert_eq!(validation[(0..30).min_by(nearer).unwrap()].1, *label);
        assert_eq!(found.len(), extractor.width());
        assert!(distance(&extractor.features(image), found) < 1e-9);
    }
    let restored = Extractor::from_bytes(&extractor.to_bytes(), None).unwrap();
    assert_eq!(on_threads(3, || features(&restored, &test)), unknown);
}

#[test]
fn training_depends_on_the_seed_alone_and_can_be_cancelled() {
    let (examples, settings) = (stripes(6, 1), CnnSettings { epochs: 2, windows: true });
    let examples = borrowed(&examples);
    let train = |seed| Extractor::train_cnn(&examples, &examples, settings, seed, |_| true);
    let saved = |threads, seed| on_threads(threads, || train(seed).unwrap().0.to_bytes());
    assert!(saved(1, 0) == saved(3, 0) && saved(1, 0) != saved(1, 1));

    let cancelled = Extractor::train_cnn(&examples, &examples, settings, 0, |done| done < 0.5);
    assert!(matches!(cancelled, Err(VisionError::Cancelled)));
    for (training, validation, epochs, cause) in [
        (0, 6, 1, "two labels"),
        (1, 6, 1, "two labels"),
        (6, 0, 1, "validation"),
        (6, 6, 0, "epochs"),
    ] {
        let (training, validation) = (&examples[..training], &examples[..validation]);
        let settings = CnnSettings { epochs, ..settings };
        let error = Extractor::train_cnn(training, validation, settings, 0, |_| true).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

/// A saved extractor without tensors, written as the format's description says.
fn saved(description: &str) -> Vec<u8> {
    let header = format!(r#"{{"__metadata__":{{"essai-format-1":"{description}"}}}}"#);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()
}

#[test]
fn saved_extractors_open_or_say_why_not() {
    let bytes = Extractor::pixels(4, 3).unwrap().to_bytes();
    assert_eq!(
        Extractor::from_bytes(&saved("essai-vision-1 pixels 4 3"), None).unwrap().to_bytes(),
        bytes
    );
    assert!((0..bytes.len()).all(|end| Extractor::from_bytes(&bytes[..end], None).is_err()));

    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let resnet = saved(&format!("essai-vision-1 resnet18 {abc}"));
    let open = |weights: Option<&[u8]>| Extractor::from_bytes(&resnet, weights).unwrap_err();
    assert!(matches!(open(None), VisionError::NeedsWeights { sha256 } if sha256 == abc));
    assert!(matches!(open(Some(b"abd")), VisionError::OtherWeights { .. }));
    assert!(matches!(open(Some(b"abc")), VisionError::Weights(_)));
    for (description, cause) in [
        ("essai-vision-2 pixels 4 3", "format 2"),
        ("essai-vision-1 pixels 4 x", "no known kind"),
        ("essai-vision-1 pixels 4 4000000000", "1 to 256"),
        ("essai-vision-1 cnn", "cnn.0.conv.weight"),
        ("an agent", "no known kind"),
    ] {
        let error = Extractor::from_bytes(&saved(description), None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn files_that_are_not_the_weights_are_named() {
    let cut = [
        &60_u64.to_le_bytes()[..],
        br#"{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}      abcd"#,
    ]
    .concat();
    for (bytes, cause) in [
        (&b""[..], "an empty file"),
        (b"PK\x03\x04 and so on", "PyTorch checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "a web page"),
        (&cut, "cut short"),
        (&saved("another network"), "conv1.weight"),
    ] {
        let error = Extractor::resnet18(bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

/// The values are NumPy's, from the layers and the layout that the docs give for format 1.
#[test]
fn a_network_saved_in_format_1_keeps_its_features() {
    let mut params = essai_nn::Params::<f32>::new();
    for (stage, (rows, cols)) in
        [(75, 16), (144, 32), (288, 64), (576, 128)].into_iter().enumerate()
    {
        let parts =
            ["conv.weight", "norm.weight", "norm.bias", "norm.running_mean", "norm.running_var"];
        for (k, part) in parts.into_iter().enumerate() {
            let (rows, least) = (if k == 0 { rows } else { 1 }, if k == 4 { 0.5 } else { -0.5 });
            let block = params.add(format!("cnn.{stage}.{part}"), rows, cols);
            for i in 0..rows * cols {
                params[block].row_mut(i / cols)[i % cols] =
                    least + ((37 * i + 11 * k) % 101) as f32 / 100.0;
            }
        }
    }
    let bytes = params.to_safetensors("essai-vision-1 cnn").unwrap();
    let image = RgbImage::from_fn(64, 48, |x, y| Rgb([4 * x, 5 * y, x * y].map(|v| v as u8)));
    let features = Extractor::from_bytes(&bytes, None).unwrap().features(&image);
    let found = [features[0], features[1], features[4], features.iter().sum()];
    let expected = [0.0, 0.07169, 0.137841, 3.19312];
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
}
