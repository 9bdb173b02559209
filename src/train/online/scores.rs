//! Scores of each prediction that was made just before its row was learned.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::encode::Target;
use crate::math::statistics::argmax;
use crate::train::{Baseline, Scores};

/// The recent scores forget with this time constant, in rows.
const RECENT: f64 = 1000.0;

/// A target's predict-then-learn scores. The baseline repeats the last label, and an abstention is a miss.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct OnlineScores {
    pub overall: Scores,
    /// Weighted towards the last thousand rows.
    pub recent: Scores,
    /// The recent accuracy or RMSE at up to 200 earlier times.
    pub history: Vec<RecentScore>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct RecentScore {
    pub rows: u64,
    pub score: f64,
    pub baseline: f64,
}

/// The rows that were answered, with their errors. For a class, the loss is the log loss and the error a miss.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    rows: f64,
    answered: f64,
    loss: f64,
    error: f64,
    guessed: f64,
    guess_loss: f64,
    guess_error: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Running {
    overall: Sums,
    recent: Sums,
    is_number: bool,
    history: Vec<RecentScore>,
}

impl Sums {
    fn add(&mut self, own: Option<(f64, f64)>, guess: Option<(f64, f64)>, kept: f64) {
        let count = |outcome: Option<(f64, f64)>| outcome.map_or([0.0; 3], |(loss, error)| [1.0, loss, error]);
        let sums = [
            &mut self.rows,
            &mut self.answered,
            &mut self.loss,
            &mut self.error,
            &mut self.guessed,
            &mut self.guess_loss,
            &mut self.guess_error,
        ];
        sums.into_iter()
            .zip([1.0].into_iter().chain(count(own)).chain(count(guess)))
            .for_each(|(sum, term)| *sum = *sum * kept + term);
    }

    fn scores(&self, is_number: bool) -> Scores {
        let finite = |value: f64, applies: bool| (applies && value.is_finite()).then_some(value);
        Scores {
            rows: self.rows.round() as usize,
            effective_rows: self.rows,
            abstained: Some((self.rows - self.answered).round() as usize),
            accuracy: finite((self.answered - self.error) / self.rows, !is_number),
            log_loss: finite(self.loss / self.answered, !is_number),
            rmse: finite((self.loss / self.answered).sqrt(), is_number),
            mae: finite(self.error / self.answered, is_number),
            baseline: Baseline {
                accuracy: finite((self.guessed - self.guess_error) / self.rows, !is_number),
                rmse: finite((self.guess_loss / self.guessed).sqrt(), is_number),
                mae: finite(self.guess_error / self.guessed, is_number),
                ..Baseline::default()
            },
            ..Scores::default()
        }
    }
}

impl Running {
    /// `output` is NaN for an abstention, and `previous` if there is no earlier label. A new class has the label past the last.
    pub fn add(&mut self, target: &Target, output: &[f32], label: f32, previous: f32) {
        let scale = target.scale();
        if !target.is_unseen
            && std::mem::replace(&mut self.is_number, scale.is_some()) != scale.is_some()
            && self.overall.answered > 0.0
        {
            (self.overall, self.recent, self.history) = Default::default();
        }
        // One wild label would be all that a mean ever showed.
        let gap = |guess: f32| {
            scale.map(|scale| f64::from((guess - label).abs().min(100.0)) * scale.spread).map(|gap| (gap * gap, gap))
        };
        let own = gap(output[0]).unwrap_or_else(|| {
            let probability = output.get(label as usize).copied().unwrap_or(0.0).max(1e-7);
            (-f64::from(probability.ln()), f64::from(argmax(output) != label as usize))
        });
        let guess = gap(previous).unwrap_or((0.0, f64::from(previous != label)));
        let (own, guess) = ((!output[0].is_nan()).then_some(own), (!previous.is_nan()).then_some(guess));
        self.overall.add(own, guess, 1.0);
        self.recent.add(own, guess, 1.0 - 1.0 / RECENT);
        let rows = self.overall.rows as u64;
        let every = rows.div_ceil(200).next_power_of_two().max(8);
        if rows.is_multiple_of(every) {
            let own = self.recent.scores(self.is_number);
            let pair = own.accuracy.zip(own.baseline.accuracy).or(own.rmse.zip(own.baseline.rmse));
            self.history.retain(|earlier| earlier.rows.is_multiple_of(every));
            self.history.extend(pair.map(|(score, baseline)| RecentScore { rows, score, baseline }));
        }
    }

    pub fn scores(&self) -> OnlineScores {
        OnlineScores {
            overall: self.overall.scores(self.is_number),
            recent: self.recent.scores(self.is_number),
            history: self.history.clone(),
        }
    }
}
