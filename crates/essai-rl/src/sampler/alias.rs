//! Walker's alias method: a draw costs one look-up, however many outcomes there are.

use std::hint::select_unpredictable;

use rand::Rng;

use crate::Generator;
use crate::simulator::{DRAWS, below};

/// One of the equally likely columns of a distribution, shared between two outcomes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    threshold: u32,
    under: u32,
    over: u32,
}

/// Room for building the columns of one distribution after another.
#[derive(Default)]
pub(super) struct Alias {
    pub outcomes: Vec<(u32, f64)>,
    order: Vec<usize>,
}

impl Alias {
    /// Appends `width` columns that draw from `outcomes`, and clears those.
    pub fn write(&mut self, width: usize, columns: &mut Vec<Column>) {
        let Self { outcomes, order } = self;
        outcomes.resize(width, (outcomes[0].0, 0.0));
        order.resize(width, 0);
        // Outcomes that cannot fill a column go to the front, the others to the back.
        let (mut small, mut large) = (0, width);
        for (at, (_, mass)) in outcomes.iter_mut().enumerate() {
            *mass *= width as f64;
            (order[small], order[large - 1]) = (at, at);
            small += usize::from(*mass < 1.0);
            large -= usize::from(*mass >= 1.0);
        }
        // A donor that falls short joins the front, just by `large` moving past it.
        columns.extend((0..width).map(|at| {
            large = large.max(at);
            let (under, mass) = outcomes[order[at]];
            let donor = &mut outcomes[order[large.min(width - 1)]];
            donor.1 -= 1.0 - mass;
            large += usize::from(donor.1 < 1.0);
            Column { threshold: (mass * DRAWS) as u32, under, over: donor.0 }
        }));
        outcomes.clear();
    }
}

#[inline(always)]
pub(super) fn draw(columns: &[Column], first: u32, width: u32, rng: &mut Generator) -> u32 {
    let bits = rng.next_u64();
    let column = columns[(first + below((bits >> 32) as u32, width)) as usize];
    select_unpredictable((bits as u32) < column.threshold, column.under, column.over)
}
