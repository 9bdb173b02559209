//! Learning-rate schedules.

use crate::domain::plan::Schedule;

/// The multiple of the starting rate, `within` (0 to 1) epoch `epoch` (from 0) of `epochs`.
pub fn factor(schedule: Schedule, decay_rate: f64, epoch: u32, within: f64, epochs: u32) -> f64 {
    const WARM_UP: f64 = 0.1;
    let (epoch, epochs) = (f64::from(epoch), f64::from(epochs));
    match schedule {
        Schedule::Constant => 1.0,
        Schedule::Cosine => match (epoch + within) / epochs {
            done if done < WARM_UP => done / WARM_UP,
            done => 0.5 + 0.5 * (std::f64::consts::PI * (done - WARM_UP) / (1.0 - WARM_UP)).cos(),
        },
        Schedule::Tmva => {
            let slow = epoch.min((0.95 * epochs).floor() - 1.0).max(0.0);
            (1.0 - decay_rate).powf(slow) * (1.0 - decay_rate.sqrt()).powf(epoch - slow)
        }
        Schedule::RobbinsMonro => 1.0 / (1.0 + decay_rate * epoch),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decaying_schedules_have_their_reference_rates() {
        for (schedule, epoch, expected) in [
            (Schedule::Tmva, 0, 0.02),
            (Schedule::Tmva, 1, 0.0198),
            (Schedule::Tmva, 100, 7.320647e-3),
            (Schedule::Tmva, 474, 1.706523e-4),
            (Schedule::Tmva, 475, 1.535871e-4),
            (Schedule::Tmva, 499, 1.225110e-5),
            (Schedule::RobbinsMonro, 100, 0.01),
            (Schedule::RobbinsMonro, 499, 3.338898e-3),
            (Schedule::Cosine, 25, 0.01),
            (Schedule::Cosine, 275, 0.01),
        ] {
            let rate = 0.02 * factor(schedule, 0.01, epoch, 0.0, 500);
            assert!((rate / expected - 1.0).abs() < 1e-6, "{schedule:?} at {epoch}: {rate}");
        }
    }
}
