//! ResNet-18 beside the matrix product that it is built on, and one training pass of a small CNN.
//! Throughput counts operations, so elements a second are FLOP/s.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use essai_nn::{ConvNet, ConvPass, Dense, Gradients, Images, Matrix, Params, ResNet18, ResNetPass};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

const SIDE: usize = 224;
/// In the convolutions of one image, done the plain way.
const RESNET_OPERATIONS: u64 = 2 * 1_813_561_344;

/// A ResNet-18 with random weights, which take as long as trained ones.
fn random_resnet(rng: &mut Pcg64) -> ResNet18 {
    let mut tensors: Vec<(String, Vec<usize>, Vec<u8>)> = Vec::new();
    let mut layer = |conv: String, norm: String, outputs: usize, inputs: usize, size: usize| {
        let bound = ((inputs * size * size) as f32).sqrt().recip();
        let draws = (0..outputs * inputs * size * size).map(|_| rng.random_range(-bound..bound));
        let bytes = draws.flat_map(f32::to_le_bytes).collect();
        tensors.push((format!("{conv}.weight"), vec![outputs, inputs, size, size], bytes));
        for part in ["weight", "bias", "running_mean", "running_var"] {
            tensors.push((
                format!("{norm}.{part}"),
                vec![outputs],
                1_f32.to_le_bytes().repeat(outputs),
            ));
        }
    };
    layer("conv1".into(), "bn1".into(), 64, 3, 7);
    for (stage, block) in (1..5).flat_map(|stage| [(stage, 0), (stage, 1)]) {
        let (name, outputs) = (|part| format!("layer{stage}.{block}.{part}"), 32 << stage);
        let inputs = if stage > 1 && block == 0 { outputs / 2 } else { outputs };
        layer(name("conv1"), name("bn1"), outputs, inputs, 3);
        layer(name("conv2"), name("bn2"), outputs, outputs, 3);
        if inputs != outputs {
            layer(name("downsample.0"), name("downsample.1"), outputs, inputs, 1);
        }
    }
    let views = tensors.iter().map(|(name, shape, bytes)| {
        (name, TensorView::new(Dtype::F32, shape.clone(), bytes).expect("the shape fits"))
    });
    let file = safetensors::serialize(views, None).expect("valid tensors");
    ResNet18::from_safetensors(&file).expect("every layer is there")
}

fn resnet(criterion: &mut Criterion) {
    let rng = &mut Pcg64::seed_from_u64(0);
    let mut group = criterion.benchmark_group("resnet18");
    group.sample_size(10);

    let (rows, inputs, outputs, mut params) = (960, 128, 64, Params::<f32>::new());
    let dense = Dense::new(&mut params, "dense", inputs, outputs, rng);
    let (x, mut y) =
        (Matrix::from_rows(&vec![vec![0.5; inputs]; rows]), Matrix::zeros(rows, outputs));
    group.throughput(Throughput::Elements((2 * rows * inputs * outputs) as u64));
    group.bench_function("product", |b| b.iter(|| dense.forward(&params, x.view(), y.view_mut())));

    let (net, pass) = (random_resnet(rng), &mut ResNetPass::default());
    let image: Vec<u8> = (0..3 * SIDE * SIDE).map(|_| rng.random()).collect();
    for count in [1, 12] {
        let images = vec![&image[..]; count];
        group.throughput(Throughput::Elements(RESNET_OPERATIONS * count as u64));
        group.bench_function(format!("{count}-at-once"), |b| {
            b.iter(|| net.features(&images, SIDE, SIDE, pass).row(0)[0]);
        });
    }
}

fn small_network(criterion: &mut Criterion) {
    let (rng, mut params) = (&mut Pcg64::seed_from_u64(0), Params::<f32>::new());
    let net = ConvNet::new(&mut params, "cnn", &[3, 16, 32, 64, 128], rng);
    let mut images = Images::zeros([32, 48, 64, 3]);
    images.pixels_mut().rows_mut().for_each(|pixel| pixel.fill_with(|| rng.random()));
    let (gradients, pass) = (&mut Gradients::new(&params), &mut ConvPass::default());
    criterion.bench_function("cnn/forward-and-backward-32", |b| {
        b.iter(|| {
            gradients.clear();
            net.forward(&params, &images, pass);
            net.backward(&params, gradients, &images, pass);
        });
    });
}

criterion_group!(benches, resnet, small_network);
criterion_main!(benches);
