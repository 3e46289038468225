//! Trains a GRU to name the first symbol of a sequence, then saves it and loads it back.
//!
//! `cargo run --release -p essai-nn --example first_nn`

use essai_nn::rand::{RngExt, SeedableRng, rngs::SmallRng};
use essai_nn::{Cell, CellKind, Dense, Gradients, Matrix, Optimizer, Params, WeightFile};
use essai_nn::{softmax_cross_entropy, warmup_cosine};

const SYMBOLS: usize = 6;
const LENGTH: usize = 8;
const HIDDEN: usize = 24;
const BATCH: usize = 32;
const STEPS: u64 = 600;

fn main() -> Result<(), essai_nn::FileError> {
    let mut rng = SmallRng::seed_from_u64(0);
    let mut params = Params::<f32>::new();
    let cell = Cell::new(&mut params, "cell", CellKind::Gru, HIDDEN, &mut rng);
    let input = Dense::new(&mut params, "input", SYMBOLS, cell.drive_width(), &mut rng);
    let output = Dense::new(&mut params, "output", HIDDEN, SYMBOLS, &mut rng);

    let mut gradients = Gradients::new(&params);
    let mut optimizer = Optimizer::adamw(&params, 0.01);
    optimizer.clip(1.0);
    let mut tape = cell.tape();
    let mut symbols = vec![Matrix::zeros(BATCH, SYMBOLS); LENGTH];
    let mut scores = Matrix::zeros(BATCH, SYMBOLS);
    let (mut labels, mut losses) = ([0; BATCH], [0.0; BATCH]);

    for update in 0..STEPS {
        tape.start(BATCH);
        for (t, one_hot) in symbols.iter_mut().enumerate() {
            one_hot.clear();
            for (row, label) in labels.iter_mut().enumerate() {
                let symbol = rng.random_range(0..SYMBOLS);
                one_hot.row_mut(row)[symbol] = 1.0;
                if t == 0 {
                    *label = symbol;
                }
            }
            tape.push(0..BATCH as u32);
            input.forward(&params, one_hot.view(), tape.drive_mut());
            cell.forward(&params, &mut tape);
        }

        output.forward(&params, tape.state(), scores.view_mut());
        softmax_cross_entropy(
            scores.view_mut(),
            &labels,
            &[1.0 / BATCH as f32; BATCH],
            &mut losses,
        );

        tape.start_backward();
        output.backward(&mut gradients, tape.state(), scores.view());
        output.backward_input(&params, &mut gradients, scores.view(), tape.state_gradient_mut());
        for one_hot in symbols.iter().rev() {
            cell.backward(&params, &mut gradients, &mut tape);
            input.backward(&mut gradients, one_hot.view(), tape.drive_gradient());
        }
        optimizer.step(&mut params, &mut gradients, 0.02 * warmup_cosine(update, 20, STEPS));

        if update % 100 == 0 {
            println!("step {update:3}: loss {:.4}", losses.iter().sum::<f32>() / BATCH as f32);
        }
    }

    assert!(losses.iter().all(|&loss| loss < 0.1), "the first symbol was not recalled");

    let bytes = params.to_safetensors("recall")?;
    WeightFile::parse(&bytes)?.load_into(&mut params)?;
    println!("saved and loaded {} bytes", bytes.len());
    Ok(())
}
