//! A small convolutional network, trained from scratch on labelled images.

use essai_nn::{ConvNet, ConvPass, Dense, FileError, Gradients, Images, Matrix, Optimizer, Params};
use essai_nn::{WeightFile, argmax, softmax_cross_entropy, warmup_cosine};
use image::RgbImage;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;

use super::{VisionError, Window, reduce};

/// The width and height at which a trained network sees an image.
pub const CNN_SIZE: (u32, u32) = (64, 48);
/// The number of features that a trained network gives.
pub const CNN_FEATURES: usize = 128;
const CHANNELS: [usize; 5] = [3, 16, 32, 64, CNN_FEATURES];
const BATCH: usize = 32;
const RATE: f64 = 0.005;
const WEIGHT_DECAY: f64 = 0.05;
/// The least weight of one batch in the running statistics of batch norm.
const MOMENTUM: f64 = 0.1;

/// An image and its class. Classes need not be consecutive numbers.
pub type Labelled<'a> = (&'a RgbImage, usize);

/// How [`Extractor::train_cnn`](super::Extractor::train_cnn) trains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CnnSettings {
    /// Passes over the training images; 20 by default.
    pub epochs: usize,
    /// Whether each pass sees a new [random window](Window::random) of each image, and not the
    /// whole of it; true by default.
    pub windows: bool,
}

impl Default for CnnSettings {
    fn default() -> Self {
        Self { epochs: 20, windows: true }
    }
}

/// How the network that was kept did as a classifier.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CnnReport {
    /// The epoch that was kept, from 1.
    pub epoch: usize,
    /// The share of its training images that it named rightly during that epoch.
    pub training_accuracy: f64,
    /// The share of the validation images that it names rightly.
    pub validation_accuracy: f64,
}

pub(super) struct Cnn {
    net: ConvNet,
    pub params: Params<f32>,
}

impl Cnn {
    fn new(rng: &mut Pcg64) -> Self {
        let mut params = Params::new();
        Self { net: ConvNet::new(&mut params, "cnn", &CHANNELS, rng), params }
    }

    pub fn load(file: &WeightFile) -> Result<Self, FileError> {
        let mut cnn = Self::new(&mut Pcg64::seed_from_u64(0));
        file.load_into(&mut cnn.params)?;
        Ok(cnn)
    }

    /// `images` have the size [`CNN_SIZE`].
    pub fn features(&self, images: &[RgbImage]) -> Vec<Vec<f32>> {
        let (mut input, mut pass) = (Images::default(), ConvPass::default());
        fill(&mut input, images);
        let features = self.net.features(&self.params, &input, &mut pass);
        (0..images.len()).map(|i| features.row(i).to_vec()).collect()
    }

    pub fn train(
        training: &[Labelled],
        validation: &[Labelled],
        settings: CnnSettings,
        seed: u64,
        keep_going: &mut dyn FnMut(f64) -> bool,
    ) -> Result<(Self, CnnReport), VisionError> {
        let refuse = |why: &str| Err(VisionError::Training(why.into()));
        let mut classes: Vec<usize> = training.iter().map(|example| example.1).collect();
        classes.sort_unstable();
        classes.dedup();
        if classes.len() < 2 {
            return refuse("the training images must have at least two labels");
        } else if validation.is_empty() {
            return refuse("there is no validation image to choose the epoch with");
        } else if settings.epochs == 0 {
            return refuse("the number of epochs must be at least 1");
        }
        // A label that no training image has gets a class that is never named.
        let class = |label| classes.binary_search(&label).unwrap_or(usize::MAX);
        let [mut training, validation] = [training, validation].map(|examples| {
            let reduced = |&(image, label): &Labelled| (reduce(image, CNN_SIZE), class(label));
            examples.iter().map(reduced).collect::<Vec<(RgbImage, usize)>>()
        });

        let rng = &mut Pcg64::seed_from_u64(seed);
        let mut cnn = Self::new(rng);
        let mut learner = Learner::new(&cnn, classes.len(), rng);
        let batches = training.len().div_ceil(BATCH);
        let steps = batches.saturating_mul(settings.epochs) as u64;
        let mut best = CnnReport { epoch: 0, training_accuracy: 0.0, validation_accuracy: 0.0 };
        for epoch in 1..=settings.epochs {
            training.shuffle(rng);
            let mut right = 0;
            for k in 0..batches {
                if !keep_going(learner.steps as f64 / steps as f64) {
                    return Err(VisionError::Cancelled);
                }
                // Even sizes: batch norm would be thrown by a last batch of one or two.
                let batch =
                    &training[k * training.len() / batches..(k + 1) * training.len() / batches];
                let mut window =
                    || if settings.windows { Window::random(rng) } else { Window::WHOLE };
                let images: Vec<_> = batch.iter().map(|e| window().cut(&e.0, CNN_SIZE)).collect();
                let labels: Vec<_> = batch.iter().map(|example| example.1).collect();
                let rate = RATE * warmup_cosine(learner.steps, steps / 10, steps);
                right += learner.learn(&images, &labels, rate);
            }
            if !learner.params.is_finite() {
                return refuse("the weights diverged");
            }
            let validation_accuracy = learner.accuracy(&validation);
            if validation_accuracy >= best.validation_accuracy {
                let training_accuracy = right as f64 / training.len() as f64;
                best = CnnReport { epoch, training_accuracy, validation_accuracy };
                for block in cnn.params.blocks() {
                    cnn.params[block] = learner.params[block].clone();
                }
            }
        }
        Ok((cnn, best))
    }
}

/// The network with a last layer that names classes, and what it needs to learn.
struct Learner {
    net: ConvNet,
    head: Dense,
    params: Params<f32>,
    gradients: Gradients<f32>,
    optimizer: Optimizer<f32>,
    steps: u64,
    input: Images<f32>,
    pass: ConvPass<f32>,
    scores: Matrix<f32>,
}

impl Learner {
    fn new(cnn: &Cnn, classes: usize, rng: &mut Pcg64) -> Self {
        let mut params = cnn.params.clone();
        Self {
            net: cnn.net.clone(),
            head: Dense::new(&mut params, "head", CNN_FEATURES, classes, rng),
            gradients: Gradients::new(&params),
            optimizer: Optimizer::adamw(&params, WEIGHT_DECAY),
            params,
            steps: 0,
            input: Images::default(),
            pass: ConvPass::default(),
            scores: Matrix::zeros(0, classes),
        }
    }

    /// One step on one batch. Returns how many images were named rightly before it.
    fn learn(&mut self, images: &[RgbImage], labels: &[usize], rate: f64) -> usize {
        let Self { net, head, params, gradients, input, pass, scores, .. } = self;
        let count = labels.len();
        fill(input, images);
        let features = net.forward(params, input, pass);
        scores.set_rows(count);
        head.forward(params, features.view(), scores.view_mut());
        let right = (0..count).filter(|&i| argmax(scores.row(i)) == labels[i]).count();

        let (weights, mut losses) = (vec![1.0 / count as f32; count], vec![0.0; count]);
        softmax_cross_entropy(scores.view_mut(), labels, &weights, &mut losses);
        head.backward(gradients, features.view(), scores.view());
        features.clear();
        head.backward_input(params, gradients, scores.view(), features.view_mut());
        net.backward(params, gradients, input, pass);
        self.steps += 1;
        // The first batches are averaged, so that the statistics forget their starting values.
        net.track(params, pass, MOMENTUM.max(1.0 / self.steps as f64));
        self.optimizer.step(params, gradients, rate);
        right
    }

    fn accuracy(&mut self, examples: &[(RgbImage, usize)]) -> f64 {
        let Self { net, head, params, input, pass, scores, .. } = self;
        let mut right = 0;
        for batch in examples.chunks(BATCH) {
            fill(input, batch.iter().map(|example| &example.0));
            scores.set_rows(batch.len());
            head.forward(params, net.features(params, input, pass).view(), scores.view_mut());
            right += (0..batch.len()).filter(|&i| argmax(scores.row(i)) == batch[i].1).count();
        }
        right as f64 / examples.len() as f64
    }
}

/// Makes `input` the batch of `images`, with samples from −1 to 1.
fn fill<'a>(
    input: &mut Images<f32>,
    images: impl IntoIterator<Item = &'a RgbImage, IntoIter: ExactSizeIterator>,
) {
    let images = images.into_iter();
    input.reshape([images.len(), CNN_SIZE.1 as usize, CNN_SIZE.0 as usize, 3]);
    let mut pixels = input.pixels_mut();
    let mut rows = pixels.rows_mut();
    for image in images {
        for (rgb, row) in image.as_chunks::<3>().0.iter().zip(&mut rows) {
            row[..3].copy_from_slice(&rgb.map(|byte| f32::from(byte) * (2.0 / 255.0) - 1.0));
        }
    }
}
