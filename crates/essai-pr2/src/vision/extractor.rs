//! The three kinds of image features behind one type.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use essai_nn::{ResNet18, ResNetPass};
use image::RgbImage;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::cnn::{CNN_FEATURES, CNN_SIZE, Cnn, CnnReport, CnnSettings, Labelled};
use super::{VisionError, reduce};

/// The width and height at which ResNet-18 sees an image.
pub const RESNET_SIZE: (u32, u32) = (224, 224);
const LONGEST_SIDE: u32 = 256;
/// Images that go through a network together, and so share one reading of its weights.
const BATCH: usize = 12;

/// Turns an image of any size into a fixed number of finite features. Clones share their weights.
#[derive(Clone)]
pub struct Extractor(pub(super) Kind);

#[derive(Clone)]
pub(super) enum Kind {
    Pixels { width: u32, height: u32 },
    ResNet { net: Arc<ResNet18>, sha256: String },
    Cnn(Arc<Cnn>),
}

impl Extractor {
    /// The image reduced to `width` x `height`, each at most 256: red, green and blue from 0 to 1,
    /// pixel by pixel from the top left.
    pub fn pixels(width: u32, height: u32) -> Result<Self, VisionError> {
        if [width, height].iter().any(|side| !(1..=LONGEST_SIDE).contains(side)) {
            return Err(VisionError::Size { width, height, limit: LONGEST_SIDE });
        }
        Ok(Self(Kind::Pixels { width, height }))
    }

    /// The 512 pooled features of a ResNet-18. `weights` is a safetensors file with torchvision's
    /// names, such as `model.safetensors` of `timm/resnet18.a1_in1k`.
    pub fn resnet18(weights: &[u8]) -> Result<Self, VisionError> {
        let net = ResNet18::from_safetensors(weights).map_err(|error| {
            mistaken_file(weights).map_or(VisionError::Weights(error), VisionError::NotWeights)
        })?;
        Ok(Self(Kind::ResNet { net: Arc::new(net), sha256: sha256(weights) }))
    }

    /// Trains a small network to name the label of each `training` image, and keeps the epoch that
    /// does best on `validation`. The features are the 128 inputs of its last layer.
    ///
    /// Images may be reduced to [`CNN_SIZE`] beforehand. `keep_going` hears the share of the work
    /// done, and returns `false` to cancel. Training takes one thread.
    pub fn train_cnn(
        training: &[Labelled],
        validation: &[Labelled],
        settings: CnnSettings,
        seed: u64,
        mut keep_going: impl FnMut(f64) -> bool,
    ) -> Result<(Self, CnnReport), VisionError> {
        let (cnn, report) = Cnn::train(training, validation, settings, seed, &mut keep_going)?;
        Ok((Self(Kind::Cnn(Arc::new(cnn))), report))
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        match &self.0 {
            Kind::Pixels { width, height } => (3 * width * height) as usize,
            Kind::ResNet { .. } => ResNet18::FEATURES,
            Kind::Cnn(_) => CNN_FEATURES,
        }
    }

    /// The width and height to which images are [reduced](reduce) first. Reducing them beforehand
    /// saves memory and changes no feature.
    pub fn input_size(&self) -> (u32, u32) {
        match self.0 {
            Kind::Pixels { width, height } => (width, height),
            Kind::ResNet { .. } => RESNET_SIZE,
            Kind::Cnn(_) => CNN_SIZE,
        }
    }

    /// The features of one image.
    pub fn features(&self, image: &RgbImage) -> Vec<f32> {
        self.batch(&[image], &mut ResNetPass::default()).swap_remove(0)
    }

    /// The features of each image, on the threads of the current rayon pool. Their number changes
    /// nothing. Many images at once are faster than [one by one](Self::features), and equal up to
    /// rounding.
    pub fn features_of_all(&self, images: &[impl Borrow<RgbImage> + Sync]) -> Vec<Vec<f32>> {
        let batches = images.par_chunks(BATCH).map_init(ResNetPass::default, |pass, images| {
            self.batch(&images.iter().map(Borrow::borrow).collect::<Vec<_>>(), pass)
        });
        batches.flatten_iter().collect()
    }

    fn batch(&self, images: &[&RgbImage], pass: &mut ResNetPass) -> Vec<Vec<f32>> {
        let (width, height) = self.input_size();
        let images: Vec<_> = images.iter().map(|image| reduce(image, (width, height))).collect();
        let mut features: Vec<Vec<f32>> = match &self.0 {
            Kind::Pixels { .. } => (images.iter())
                .map(|image| image.iter().map(|&byte| f32::from(byte) / 255.0).collect())
                .collect(),
            Kind::ResNet { net, .. } => {
                let bytes: Vec<&[u8]> = images.iter().map(|image| &image.as_raw()[..]).collect();
                let features = net.features(&bytes, height as usize, width as usize, pass);
                (0..images.len()).map(|i| features.row(i).to_vec()).collect()
            }
            Kind::Cnn(cnn) => cnn.features(&images),
        };
        // Finite weights can still be large enough to overflow.
        features.iter_mut().flatten().filter(|x| !x.is_finite()).for_each(|x| *x = 0.0);
        features
    }
}

impl fmt::Debug for Extractor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Extractor({})", self.description())
    }
}

/// The SHA-256 of a weight file in hexadecimal, as model hubs and `sha256sum` print it.
pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What people end up with when they set out to fetch a weight file.
fn mistaken_file(bytes: &[u8]) -> Option<&'static str> {
    const STARTS: [(&[u8], &str); 5] = [
        (b"PK\x03\x04", "a zip archive or a PyTorch checkpoint"),
        (b"\x80\x02\x8a\x0a", "a PyTorch checkpoint"),
        (b"version https://git-lfs", "a Git LFS pointer"),
        (b"<!doctype", "a web page"),
        (b"<html", "a web page"),
    ];
    let begins =
        |start: &[u8]| bytes.get(..start.len()).is_some_and(|b| b.eq_ignore_ascii_case(start));
    let known = STARTS.iter().find(|(start, _)| begins(start)).map(|(_, name)| *name);
    known.or(bytes.is_empty().then_some("an empty file"))
}
