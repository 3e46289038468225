//! Reducing images, and cutting windows out of them.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// The least share of an image's width and height that a window covers.
const SMALLEST_SIDE: f64 = 0.7;

/// A part of an image with the image's own proportions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// All three are shares of the image's width or height.
    left: f64,
    top: f64,
    side: f64,
}

impl Window {
    /// The image itself.
    pub const WHOLE: Self = Self { left: 0.0, top: 0.0, side: 1.0 };

    /// A window of 70 to 100% of the width and height, anywhere inside the image.
    pub fn random(rng: &mut impl Rng) -> Self {
        let side = rng.random_range(SMALLEST_SIDE..1.0);
        let [left, top] = [(); 2].map(|()| rng.random::<f64>() * (1.0 - side));
        Self { left, top, side }
    }

    /// This part of `image`, scaled to `size`: a width and a height. An empty image gives black.
    pub fn cut(self, image: &RgbImage, size: (u32, u32)) -> RgbImage {
        let mut out = RgbImage::new(size.0, size.1);
        let (width, height) = image.dimensions();
        if [width, height, size.0, size.1].contains(&0) {
            return out;
        }
        let [(left, across), (top, down)] =
            [(self.left, width), (self.top, height)].map(|(at, n)| {
                let n = f64::from(n);
                // Rounding must not carry the far edge past the image's.
                ((at * n - 1e-6).max(0.0), self.side * n)
            });
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(FilterType::Bilinear))
            .crop(left, top, across, down);
        let fits = "an RgbImage holds three bytes a pixel";
        // The untyped `resize` would compile every pixel format, which takes over a minute.
        let from = TypedImageRef::<U8x3>::from_buffer(width, height, image).expect(fits);
        let mut to = TypedImage::<U8x3>::from_buffer(size.0, size.1, &mut out).expect(fits);
        let resized = Resizer::new().resize_typed(&from, &mut to, &options);
        resized.expect("the window is inside the image");
        out
    }
}

/// The whole of `image` at `size`, a width and a height, by a triangle filter as wide as the
/// reduction. Proportions are not kept, so none of the field of view is lost. An image that has
/// that size already is copied.
pub fn reduce(image: &RgbImage, size: (u32, u32)) -> RgbImage {
    Window::WHOLE.cut(image, size)
}

/// `count` windows to train on: the whole image, then [random](Window::random) ones.
pub fn windows(count: usize, seed: u64) -> Vec<Window> {
    let mut rng = Pcg64::seed_from_u64(seed);
    (0..count).map(|k| if k == 0 { Window::WHOLE } else { Window::random(&mut rng) }).collect()
}
