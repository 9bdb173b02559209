//! Small synthetic tables.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// From -1 to 1, in thousandths.
    pub fn number(&mut self) -> f64 {
        f64::from(self.0.random_range(-1000..=1000)) / 1000.0
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end)
    }

    pub fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }
}

/// A header, and a line for each row's index.
pub fn csv(header: &str, rows: usize, mut line: impl FnMut(usize, &mut Dice) -> String) -> String {
    let mut dice = Dice::new(rows as u64);
    (0..rows).fold(format!("{header}\n"), |text, row| text + &line(row, &mut dice) + "\n")
}

/// `y` is `in` where (`a`, `b`) lies in a disc, and `noise` says nothing.
pub fn disc(rows: usize) -> String {
    csv("a,b,noise,y", rows, |_, dice| {
        let (a, b) = (dice.number(), dice.number());
        format!("{a},{b},{},{}", dice.number(), if a * a + b * b < 0.6 { "in" } else { "out" })
    })
}

/// `y` is 100 + 10·`a`, plus 20 on the `pro` plan.
pub fn prices(rows: usize) -> String {
    csv("a,plan,y", rows, |_, dice| {
        let (a, plan) = (dice.number(), dice.pick(&["free", "pro"]));
        format!("{a},{plan},{:.2}", 100.0 + 10.0 * a + if plan == "pro" { 20.0 } else { 0.0 })
    })
}

/// The time this many minutes after the start of Monday, 1 January 2024, without an offset.
pub fn clock(minutes: usize) -> String {
    jiff::Timestamp::from_second(1_704_067_200 + 60 * minutes as i64).unwrap().strftime("%FT%T").to_string()
}
