//! Small neural networks for one CPU core, with hand-written backpropagation.
//!
//! All weights live in one [`Params`]; a layer ([`Dense`], [`Perceptron`], [`Cell`]) is a handle
//! into it. A batch is a [`Matrix`] with one example a row. Everything is generic over `f32` and
//! `f64`, so the code that trains is the code that finite differences check.
//!
//! ```
//! use essai_nn::{Activation, Gradients, Matrix, Optimizer, Params, Perceptron};
//! use essai_nn::{argmax, rand::SeedableRng, softmax_cross_entropy};
//!
//! let mut rng = rand_pcg::Pcg64::seed_from_u64(0);
//! let mut params = Params::<f32>::new();
//! let net = Perceptron::new(&mut params, "xor", &[2, 8, 2], Activation::Tanh, &mut rng);
//! let inputs = Matrix::from_rows(&[[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]);
//! let labels = [0, 1, 1, 0];
//!
//! let (mut pass, mut losses) = (net.pass(), [0.0; 4]);
//! let mut gradients = Gradients::new(&params);
//! let mut optimizer = Optimizer::adamw(&params, 0.0);
//! for _ in 0..300 {
//!     let scores = net.forward(&params, inputs.view(), &mut pass);
//!     softmax_cross_entropy(scores, &labels, &[0.25; 4], &mut losses);
//!     net.backward(&params, &mut gradients, inputs.view(), &mut pass);
//!     optimizer.step(&mut params, &mut gradients, 0.05);
//! }
//! let scores = net.forward(&params, inputs.view(), &mut pass);
//! assert!((0..4).all(|i| argmax(scores.row(i)) == labels[i]));
//! ```
//!
//! `examples/recall.rs` trains a recurrent cell and saves it.
//!
//! For a batch of [`Images`] there are [`Conv`], [`Pool`] and [`BatchNorm`], a [`ConvNet`] made of
//! them, and the forward pass of a pretrained [`ResNet18`].
//!
//! # Panics
//!
//! Shapes that do not fit are a fault of the calling program, and panic. Bad files never do.

mod cell;
mod conv;
mod convnet;
mod dense;
mod file;
mod gates;
mod gradients;
mod images;
mod lanes;
mod matrix;
mod narrow;
mod norm;
mod optimizer;
mod panel;
mod params;
mod patches;
mod perceptron;
mod pool;
mod product;
mod resnet;
mod softmax;
mod tape;

pub use cell::{Cell, CellKind};
pub use conv::Conv;
pub use convnet::{ConvNet, ConvPass};
pub use dense::Dense;
pub use essai_simd::Real;
pub use file::{FileError, WeightFile};
pub use gradients::Gradients;
pub use images::{Images, Kernel};
pub use matrix::{Matrix, View, ViewMut};
pub use norm::{BatchNorm, Moments};
pub use optimizer::{Optimizer, warmup_cosine};
pub use params::{Block, Params};
pub use patches::Patches;
pub use perceptron::{Activation, Pass, Perceptron};
pub use pool::Pool;
pub use rand;
pub use resnet::{ResNet18, ResNetPass};
pub use softmax::{argmax, softmax, softmax_cross_entropy};
pub use tape::Tape;
