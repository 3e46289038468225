//! Layers over images, against plain loops and finite differences.

use std::collections::HashMap;

use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::*;

fn random_images<T: Real>(shape: [usize; 4], rng: &mut Pcg64) -> Images<T> {
    let mut images = Images::zeros(shape);
    for pixel in images.pixels_mut().rows_mut() {
        pixel.fill_with(|| T::from_f64(rng.random_range(-1.0..1.0)));
    }
    images
}

/// Images as plain numbers, last index fastest.
#[derive(Clone)]
struct Slow {
    shape: [usize; 4],
    values: Vec<f64>,
}

impl Slow {
    fn of<T: Real>(images: &Images<T>) -> Self {
        let (shape, pixels) = (images.shape(), images.pixels());
        let rows = (0..shape[0] * shape[1] * shape[2]).flat_map(|i| pixels.row(i));
        Self { shape, values: rows.map(|x| x.to_f64()).collect() }
    }

    /// `output` gets a channel, and the pixels under each tap of the kernel: none in the padding.
    fn slide(
        &self,
        kernel: Kernel,
        channels: usize,
        output: impl Fn(usize, &[&[f64]]) -> f64,
    ) -> Self {
        let ([count, height, width, inputs], Kernel { size, stride, padding }) =
            (self.shape, kernel);
        let down = (height + 2 * padding - size[0]) / stride + 1;
        let across = (width + 2 * padding - size[1]) / stride + 1;
        let mut values = Vec::new();
        for at in 0..count * down * across {
            let (image, y, x) = (at / across / down, at / across % down, at % across);
            let tap = |tap: usize| {
                let v =
                    (y * stride + tap / size[1]).checked_sub(padding).filter(|&v| v < height)?;
                let u = (x * stride + tap % size[1]).checked_sub(padding).filter(|&u| u < width)?;
                Some(&self.values[((image * height + v) * width + u) * inputs..][..inputs])
            };
            let taps: Vec<_> = (0..size[0] * size[1]).map(|k| tap(k).unwrap_or(&[])).collect();
            values.extend((0..channels).map(|channel| output(channel, &taps)));
        }
        Self { shape: [count, down, across, channels], values }
    }

    /// `weight` takes an output channel, an input channel and a tap.
    fn convolve(
        &self,
        kernel: Kernel,
        outputs: usize,
        weight: impl Fn(usize, usize, usize) -> f64,
    ) -> Self {
        self.slide(kernel, outputs, |output, taps| {
            let mut sum = 0.0;
            for (tap, pixel) in taps.iter().enumerate() {
                for (input, x) in pixel.iter().enumerate() {
                    sum += x * weight(output, input, tap);
                }
            }
            sum
        })
    }

    fn pool(&self, pool: Pool) -> Self {
        let (Pool::Max(kernel) | Pool::Average(kernel)) = pool;
        self.slide(kernel, self.shape[3], |channel, taps| {
            let values = taps.iter().filter_map(|pixel| pixel.get(channel).copied());
            match pool {
                Pool::Max(_) => values.fold(f64::MIN, f64::max),
                Pool::Average(_) => values.sum::<f64>() / taps.len() as f64,
            }
        })
    }

    /// `change` takes an index, its channel and its value.
    fn map(mut self, change: impl Fn(usize, usize, f64) -> f64) -> Self {
        let channels = self.shape[3];
        self.values.iter_mut().enumerate().for_each(|(i, x)| *x = change(i, i % channels, *x));
        self
    }

    fn dot(&self, other: &Self) -> f64 {
        assert_eq!(self.shape, other.shape);
        self.values.iter().zip(&other.values).map(|(a, b)| a * b).sum()
    }

    #[track_caller]
    fn assert_is<T: Real>(&self, images: &Images<T>, epsilon: f64) {
        assert_eq!(self.shape, images.shape());
        assert_relative_eq!(self.values[..], Self::of(images).values[..], epsilon = epsilon);
    }
}

/// Both passes of a convolution. It is linear in the input and in the weights, so its gradients
/// must give the change along any direction exactly.
fn convolution_matches_loops<T: Real>(
    shape: [usize; 4],
    outputs: usize,
    kernel: Kernel,
    epsilon: f64,
) {
    let (rng, inputs) = (&mut Pcg64::seed_from_u64(5), shape[3]);
    let mut params = Params::<T>::new();
    let conv = Conv::new(&mut params, "conv", inputs, outputs, kernel, rng);
    let slow = |x: &Images<T>, weights: &Matrix<T>| {
        Slow::of(x).convolve(kernel, outputs, |o, i, tap| weights.row(tap * inputs + i)[o].to_f64())
    };
    // The output starts with another shape, as working memory does.
    let (x, mut y) = (random_images(shape, rng), random_images([2, 5, 5, 32], rng));
    let (patches, gradients) = (&mut Patches::default(), &mut Gradients::new(&params));
    conv.forward(&params, &x, &mut y, patches);
    slow(&x, &params[conv.weight]).assert_is(&y, epsilon);

    let (dy, mut dx) = (random_images(y.shape(), rng), Images::zeros(shape));
    conv.backward_input(&params, gradients, &dy, &mut dx, patches);
    conv.backward(gradients, &x, &dy, patches);
    let (dy, x_change) = (Slow::of(&dy), random_images(shape, rng));
    let exact = slow(&x_change, &params[conv.weight]).dot(&dy);
    assert_relative_eq!(Slow::of(&dx).dot(&Slow::of(&x_change)), exact, epsilon = 100.0 * epsilon);
    let change = random(params[conv.weight].shape().0, outputs, rng);
    let found = plain(gradients.of(conv.weight)).dot(&plain(&change));
    assert_relative_eq!(found, slow(&x, &change).dot(&dy), epsilon = 1e3 * epsilon);
}

/// The shape of some images, and a kernel that fits them.
fn geometry() -> impl Strategy<Value = ([usize; 4], Kernel)> {
    let channels = prop_oneof![1..5usize, Just(16), 5..35usize];
    let sides = ([1..6usize, 1..6], [0..9usize, 0..9]);
    (1..4usize, sides, channels, 1..4usize, 0..3usize).prop_map(
        |(count, (size, more), channels, stride, padding)| {
            let padding = padding.min(size[0].min(size[1]) - 1);
            let side = |k: usize| size[k].saturating_sub(2 * padding).max(1) + more[k];
            ([count, side(0), side(1), channels], Kernel { size, stride, padding })
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn convolutions_of_any_shape((shape, kernel) in geometry(), outputs in 1..35usize) {
        convolution_matches_loops::<f32>(shape, outputs, kernel, 1e-5);
        convolution_matches_loops::<f64>(shape, outputs, kernel, 1e-13);
    }

    #[test]
    fn pools_of_any_shape((shape, kernel) in geometry()) {
        let rng = &mut Pcg64::seed_from_u64(6);
        for pool in [Pool::Max(kernel), Pool::Average(kernel)] {
            let (x, mut y) = (random_images::<f64>(shape, rng), Images::default());
            pool.forward(&x, &mut y);
            Slow::of(&x).pool(pool).assert_is(&y, 1e-14);

            let (dy, mut dx) = (random_images(y.shape(), rng), Images::zeros(shape));
            pool.backward(&x, &y, &dy, &mut dx);
            let change = Slow::of(&random_images::<f64>(shape, rng));
            let [above, below] = [1e-8, -1e-8].map(|step| {
                Slow::of(&x).map(|i, _, x| x + step * change.values[i]).pool(pool).dot(&Slow::of(&dy))
            });
            assert_relative_eq!(Slow::of(&dx).dot(&change), (above - below) / 2e-8, epsilon = 1e-4);
        }
    }
}

#[test]
fn a_tie_passes_its_gradient_to_one_pixel() {
    let (x, mut dx) = (Images::<f64>::zeros([1, 2, 2, 1]), Images::zeros([1, 2, 2, 1]));
    let (y, mut dy) = (Images::zeros([1; 4]), Images::zeros([1; 4]));
    dy.pixels_mut().row_mut(0)[0] = 3.0;
    Pool::Max(Kernel::covering(&x)).backward(&x, &y, &dy, &mut dx);
    assert_eq!(Slow::of(&dx).values, [3.0, 0.0, 0.0, 0.0]);
}

#[test]
fn batch_norm_follows_its_formula_and_keeps_its_moments_from_the_optimiser() {
    let (rng, rows) = (&mut Pcg64::seed_from_u64(7), 300);
    let mut params = Params::<f64>::new();
    let norm = BatchNorm::new(&mut params, "norm", 19);
    let (x, mut y, mut later) =
        (random(rows, 19, rng), random(rows, 19, rng), random(rows, 19, rng));
    params.randomize(norm.weight, 1, rng);
    params.randomize(norm.bias, 1, rng);
    let moments = norm.forward(&params, x.view(), y.view_mut());
    norm.track(&mut params, &moments, 0.25);
    norm.infer(&params, x.view(), later.view_mut());
    for (j, column) in plain(&x).column_iter().enumerate() {
        let (weight, bias) = (params[norm.weight].row(0)[j], params[norm.bias].row(0)[j]);
        let normal = |mean: f64, variance: f64| {
            column.map(|x| weight * (x - mean) / (variance + 1e-5).sqrt() + bias)
        };
        let (mean, variance) = (column.mean(), column.variance());
        assert_relative_eq!(
            plain(&y).column(j).into_owned(),
            normal(mean, variance),
            epsilon = 1e-13
        );
        let running = normal(0.25 * mean, 0.75 + 0.25 * variance * 300.0 / 299.0);
        assert_relative_eq!(plain(&later).column(j).into_owned(), running, epsilon = 1e-13);
    }
    let (before, mut gradients) = (params.clone(), Gradients::new(&params));
    Optimizer::adamw(&params, 0.5).step(&mut params, &mut gradients, 0.1);
    let moved =
        [norm.weight, norm.mean, norm.variance].map(|b| plain(&params[b]) != plain(&before[b]));
    assert_eq!(moved, [true, false, false]);
}

#[test]
fn convolutional_gradients_match_finite_differences() {
    let rng = &mut Pcg64::seed_from_u64(8);
    let mut params = Params::new();
    let net = ConvNet::new(&mut params, "net", &[2, 3, 18, 2], rng);
    let (x, slopes) = (random_images([3, 15, 18, 2], rng), random::<f64>(3, 2, rng));
    check_gradient(&params, |params, gradients| {
        let pass = &mut ConvPass::default();
        let features = net.forward(params, &x, pass);
        let loss = plain(features).dot(&plain(&slopes));
        *features = slopes.clone();
        net.backward(params, gradients, &x, pass);
        loss
    });
}

/// Random tensors under torchvision's names, made as the slow network asks for them.
#[derive(Default)]
struct Torch(HashMap<String, (Vec<usize>, Vec<f32>)>);

impl Torch {
    fn draw(&mut self, name: String, shape: &[usize], low: f32, high: f32) -> Vec<f32> {
        let rng = &mut Pcg64::seed_from_u64(self.0.len() as u64);
        let count = shape.iter().product();
        let values: Vec<f32> =
            (0..count).map(|_| low + (high - low) * rng.random::<f32>()).collect();
        self.0.insert(name, (shape.to_vec(), values.clone()));
        values
    }

    fn layer(
        &mut self,
        x: &Slow,
        [conv, norm]: [String; 2],
        outputs: usize,
        size: usize,
        stride: usize,
    ) -> Slow {
        let (inputs, taps) = (x.shape[3], size * size);
        let bound = (5.0 / (inputs * taps) as f32).sqrt();
        let w = self.draw(format!("{conv}.weight"), &[outputs, inputs, size, size], -bound, bound);
        let [scale, variance, bias, mean] =
            [("weight", 0.5), ("running_var", 0.5), ("bias", -0.5), ("running_mean", -0.5)]
                .map(|(part, low)| self.draw(format!("{norm}.{part}"), &[outputs], low, low + 1.0));
        let kernel = Kernel::square(size, stride, size / 2);
        x.convolve(kernel, outputs, |o, i, tap| w[(o * inputs + i) * taps + tap].into()).map(
            |_, c, y| {
                let [scale, variance, bias, mean] =
                    [scale[c], variance[c], bias[c], mean[c]].map(f64::from);
                scale * (y - mean) / (variance + 1e-5).sqrt() + bias
            },
        )
    }

    fn resnet18(&mut self, x: Slow) -> Slow {
        let relu = |x: Slow| x.map(|_, _, x| x.max(0.0));
        let x = x.map(|_, c, x| (x / 255.0 - [0.485, 0.456, 0.406][c]) / [0.229, 0.224, 0.225][c]);
        let x = relu(self.layer(&x, ["conv1".into(), "bn1".into()], 64, 7, 2));
        let mut x = x.pool(Pool::Max(Kernel::square(3, 2, 1)));
        for (stage, block) in (1..5).flat_map(|stage| [(stage, 0), (stage, 1)]) {
            let names = |parts: [&str; 2]| parts.map(|part| format!("layer{stage}.{block}.{part}"));
            let (outputs, stride) = (32 << stage, if stage > 1 && block == 0 { 2 } else { 1 });
            let y = relu(self.layer(&x, names(["conv1", "bn1"]), outputs, 3, stride));
            let y = self.layer(&y, names(["conv2", "bn2"]), outputs, 3, 1);
            if stride == 2 {
                x = self.layer(&x, names(["downsample.0", "downsample.1"]), outputs, 1, 2);
            }
            x = relu(y.map(|i, _, y| y + x.values[i]));
        }
        x.pool(Pool::Average(Kernel { size: [x.shape[1], x.shape[2]], stride: 1, padding: 0 }))
    }

    fn read(&self) -> Result<ResNet18, FileError> {
        let tensors = self.0.iter().map(|(name, (shape, values))| {
            (
                name,
                TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap(),
            )
        });
        ResNet18::from_safetensors(&safetensors::serialize(tensors, None).unwrap())
    }
}

#[test]
fn resnet_matches_plain_loops_and_refuses_other_networks() {
    // No side is a whole number of tiles, and the first stage has several rounds of them. The last
    // stage has one tile an image, so only the largest batch uses its stored transforms.
    let (rng, shape) = (&mut Pcg64::seed_from_u64(9), [2, 51, 81, 3]);
    let bytes: Vec<u8> = (0..shape.iter().product()).map(|_| rng.random()).collect();
    let mut torch = Torch::default();
    let slow = torch.resnet18(Slow { shape, values: bytes.iter().map(|&b| b.into()).collect() });
    let (net, pass) = (torch.read().unwrap(), &mut ResNetPass::default());
    let images: Vec<&[u8]> = bytes.chunks(bytes.len() / 2).collect();
    let exact = DMatrix::from_row_slice(2, 512, &slow.values);
    for count in [2, 1, 0] {
        let error = plain(net.features(&images[..count], 51, 81, pass)) - exact.rows(0, count);
        assert!(error.norm() < 1e-5 * exact.norm(), "{}", error.norm() / exact.norm());
    }

    let many = plain(net.features(&images.repeat(3), 51, 81, pass));
    assert!((many.rows(4, 2) - &exact).norm() < 1e-5 * exact.norm());

    torch.0.retain(|name, _| !name.starts_with("layer") || name.starts_with("layer1"));
    assert!(torch.read().unwrap_err().to_string().contains("layer2.0.conv1.weight"));
    torch.draw("layer1.0.conv1.weight".into(), &[64, 64, 1, 1], 0.0, 1.0);
    assert!(matches!(torch.read(), Err(FileError::Dimensions { .. })));
    torch.draw("layer1.2.conv1.weight".into(), &[1], 0.0, 1.0);
    assert!(matches!(torch.read(), Err(FileError::Deeper(_))));
    torch.draw("bn1.running_var".into(), &[64], -1.0, 0.0);
    assert!(matches!(torch.read(), Err(FileError::Variance(_))));
}
