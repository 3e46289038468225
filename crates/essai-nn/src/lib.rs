#![doc = include_str!("../README.md")]
//!
//! The layers are [`Dense`], [`Perceptron`] and [`Cell`]; `examples/first_nn.rs` trains a cell and
//! saves it.
//! For a batch of [`Images`] there are [`Conv`], [`Pool`] and [`BatchNorm`], a [`ConvNet`] made of
//! them, and the forward pass of a pretrained [`ResNet18`].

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
