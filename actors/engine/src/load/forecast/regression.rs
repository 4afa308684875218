//! A ridge regression that learns as it goes, and forgets over about three days.

use serde::{Deserialize, Serialize};

pub(super) const INPUTS: usize = 10;
pub(super) type Inputs = [f64; INPUTS];

const SAMPLES_BETWEEN_FITS: u32 = 60;
const KEPT_AT_EACH_FIT: f64 = 1.0 - 1.0 / 72.0;
/// Each weight is drawn to zero as if so many samples had shown no effect.
const RIDGE_SAMPLES: f64 = 30.0;
const MOST_SAMPLES_COUNTED: u32 = 7 * 1440;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Regression {
    /// The sums of each input times each input, and of each input times the outcome.
    products: [Inputs; INPUTS],
    outcomes: Inputs,
    pub weights: Inputs,
    samples: u32,
}

impl Regression {
    pub fn learn(&mut self, inputs: &Inputs, outcome: f64, weight: f64) {
        for (index, input) in inputs.iter().enumerate() {
            let weighted = input * weight;
            self.outcomes[index] += weighted * outcome;
            for (product, other) in self.products[index].iter_mut().zip(inputs) {
                *product += weighted * other;
            }
        }
        self.samples = self.samples.wrapping_add(1);
        if self.samples.is_multiple_of(SAMPLES_BETWEEN_FITS) {
            self.fit();
            for sum in self.products.iter_mut().flatten().chain(&mut self.outcomes) {
                *sum *= KEPT_AT_EACH_FIT;
            }
        }
    }

    /// Gaussian elimination. The ridge keeps every pivot above zero.
    fn fit(&mut self) {
        let (mut rows, mut outcomes) = (self.products, self.outcomes);
        let usual_square = (0..INPUTS).map(|it| rows[it][it]).sum::<f64>() / INPUTS as f64;
        let ridge =
            RIDGE_SAMPLES * usual_square / f64::from(self.samples.clamp(1, MOST_SAMPLES_COUNTED));
        for (index, row) in rows.iter_mut().enumerate() {
            row[index] += ridge;
        }
        for pivot in 0..INPUTS {
            let pivot_row = rows[pivot];
            for below in pivot + 1..INPUTS {
                let factor = rows[below][pivot] / pivot_row[pivot];
                for (cell, above) in rows[below].iter_mut().zip(pivot_row) {
                    *cell -= factor * above;
                }
                outcomes[below] -= factor * outcomes[pivot];
            }
        }
        for row in (0..INPUTS).rev() {
            let known: f64 = (row + 1..INPUTS)
                .map(|it| rows[row][it] * self.weights[it])
                .sum();
            self.weights[row] = (outcomes[row] - known) / rows[row][row];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_weights_of_a_linear_rule() {
        let mut regression = Regression::default();
        for sample in 0..6000_u32 {
            let inputs: Inputs = std::array::from_fn(|it| {
                f64::from(sample * (2 * it as u32 + 3) % (11 + 2 * it as u32)) - 5.0
            });
            regression.learn(&inputs, 2.0 * inputs[1] - inputs[7], 1.0);
        }
        let expected = [0.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, -1.0, 0.0, 0.0];
        for (found, expected) in regression.weights.into_iter().zip(expected) {
            assert!((found - expected).abs() < 0.1, "{:?}", regression.weights);
        }
    }
}
