//! Small statistics that several layers share.

/// Knuth's multiplicative hash, which sends neighbouring indices far apart.
pub fn scramble(index: usize) -> usize {
    index.wrapping_mul(2_654_435_761)
}

/// At most `most` of the items, evenly spread. The stride is irregular, so that it cannot fall in
/// step with a daily or weekly pattern.
pub fn spread(len: usize, most: usize) -> impl ExactSizeIterator<Item = usize> + Clone {
    let count = len.min(most);
    (0..count).map(move |index| {
        let (start, end) = (index * len / count, (index + 1) * len / count);
        start + (scramble(index) >> 11) % (end - start)
    })
}

/// The items that [`spread`] picks.
pub fn sample<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    spread(items.len(), most).map(|index| items[index]).collect()
}

/// The value that a share `rank` (0 to 1) of the sorted, non-empty values lie below.
pub fn quantile<T: Copy>(sorted: &[T], rank: f64) -> T {
    sorted[((sorted.len() - 1) as f64 * rank).round() as usize]
}

/// The mean and standard deviation, computed at a scale where squares cannot overflow.
pub fn mean_and_deviation(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let (count, unit) =
        values.clone().fold((0.0, f64::MIN_POSITIVE), |(n, max), value| (n + 1.0, value.abs().max(max)));
    let mean = values.clone().map(|value| value / unit).sum::<f64>() / f64::max(count, 1.0);
    let variance = values.map(|value| (value / unit - mean).powi(2)).sum::<f64>() / f64::max(count, 1.0);
    (mean * unit, variance.sqrt() * unit)
}

/// How many unweighted rows would say as much as rows with these weights.
pub fn effective_size(weights: impl Iterator<Item = f64>) -> f64 {
    let (sum, squares) = weights.fold((0.0, 0.0), |(sum, squares), weight| (sum + weight, squares + weight * weight));
    if squares > 0.0 { sum * sum / squares } else { 0.0 }
}

/// To this many significant digits.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// The index of the largest value, the first among equals.
pub fn argmax(values: &[f32]) -> usize {
    // Two passes that the compiler turns into vectors beat one whose branch cannot be predicted.
    let max = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    values.iter().position(|&value| value == max).unwrap_or(0)
}

/// The z below which a share `p` of the standard normal distribution lies, by bisection.
pub fn normal_quantile(p: f64) -> f64 {
    let (mut low, mut high) = (-6.0, 6.0);
    for _ in 0..40 {
        let middle = 0.5 * (low + high);
        if 0.5 * libm::erfc(-middle / std::f64::consts::SQRT_2) < p { low = middle } else { high = middle }
    }
    low
}
