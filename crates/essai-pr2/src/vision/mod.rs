//! Camera images as vectors of features.
//!
//! An [`Extractor`] is plain downscaled pixels, a pretrained ResNet-18, or a small convolutional
//! network trained on the robot's own images. [`windows`] cuts more training images out of each one.
//!
//! ```
//! use essai_pr2::vision::{Extractor, Rgb, RgbImage, reduce};
//!
//! let frame = RgbImage::from_pixel(640, 480, Rgb([255, 0, 51]));
//! let extractor = Extractor::pixels(16, 12)?;
//! let features = extractor.features(&frame);
//! assert_eq!((features.len(), &features[..3]), (extractor.width(), &[1.0, 0.0, 0.2][..]));
//!
//! // A reduced image gives the same features, so the frame need not be kept.
//! let small = reduce(&frame, extractor.input_size());
//! let restored = Extractor::from_bytes(&extractor.to_bytes(), None)?;
//! assert_eq!(restored.features(&small), features);
//! # Ok::<(), essai_pr2::vision::VisionError>(())
//! ```

mod cnn;
mod error;
mod extractor;
mod saved;
mod window;

pub use cnn::{CNN_FEATURES, CNN_SIZE, CnnReport, CnnSettings, Labelled};
pub use error::VisionError;
pub use extractor::{Extractor, RESNET_SIZE, sha256};
pub use image::{self, Rgb, RgbImage};
pub use window::{Window, reduce, windows};
