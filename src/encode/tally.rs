//! Counts what a column holds, a block at a time and in bounded memory.

use foldhash::HashMap;

use crate::domain::time::{DateOrder, Moment, Readings, settle_order};
use crate::domain::{Cell, Column, ColumnName, ColumnSettings, ColumnType, Result};
use crate::math::simd::dispatch;

/// Distinct values that are counted one by one.
const MOST_VALUES: usize = 100_000;
/// The same, for numbers in a column that shows no sign of being a category.
const FEW_VALUES: usize = 2000;

pub struct Tally {
    pub name: ColumnName,
    pub settings: ColumnSettings,
    is_target: bool,
    /// Cells that are not missing.
    pub present: usize,
    pub numbers: Numbers,
    pub texts: Texts,
    number_counts: HashMap<u64, usize>,
    text_counts: HashMap<String, usize>,
    /// Cells whose value found no room among the counted ones.
    pub uncounted: usize,
}

/// The cells that are numbers, or that a column of numbers would read as such.
pub struct Numbers {
    pub count: usize,
    pub min: f64,
    pub max: f64,
    sum: f64,
    last: f64,
    rises: usize,
    rises_by_one: usize,
    has_fractions: bool,
}

/// The cells that are text, by what they look like.
#[derive(Default)]
pub struct Texts {
    /// Such as `NA`.
    pub blanks: usize,
    /// Digits that a number would damage, such as `007`.
    pub codes: usize,
    pub times: usize,
    pub words: usize,
    /// The first text that is neither a number nor blank.
    pub stray: Option<String>,
    /// A date that proves day first, one that proves month first, and an ambiguous one.
    witnesses: [Option<String>; 3],
    /// The earliest and latest time, under each date order.
    spans: [Option<(f64, f64)>; 2],
}

impl Numbers {
    #[inline]
    fn add(&mut self, number: f64) {
        self.count += 1;
        self.min = if number < self.min { number } else { self.min };
        self.max = if number > self.max { number } else { self.max };
        self.sum += number;
        self.rises += usize::from(number > self.last);
        self.rises_by_one += usize::from(number == self.last + 1.0);
        self.has_fractions |= number != number as i64 as f64;
        self.last = number;
    }

    /// The same as adding each number in turn, for a column without gaps. Each lane keeps its own totals.
    #[inline(always)]
    fn add_all(&mut self, numbers: &[f64]) {
        const LANES: usize = 8;
        let Some((&first, rest)) = numbers.split_first() else { return };
        self.add(first);
        let (mut min, mut max, mut sum) = ([first; LANES], [first; LANES], [0.0; LANES]);
        let (mut rises, mut rises_by_one, mut fractions) = ([0_u64; LANES], [0_u64; LANES], [0_u64; LANES]);
        let (whole, tail) = rest.as_chunks::<LANES>();
        for (numbers, earlier) in whole.iter().zip(numbers.as_chunks::<LANES>().0) {
            for lane in 0..LANES {
                let number = numbers[lane];
                min[lane] = if number < min[lane] { number } else { min[lane] };
                max[lane] = if number > max[lane] { number } else { max[lane] };
                sum[lane] += number;
                rises[lane] += u64::from(number > earlier[lane]);
                rises_by_one[lane] += u64::from(number == earlier[lane] + 1.0);
                fractions[lane] |= u64::from(number != number.trunc());
            }
        }
        self.count += LANES * whole.len();
        (self.min, self.max) = (min.into_iter().fold(self.min, f64::min), max.into_iter().fold(self.max, f64::max));
        self.sum += sum.iter().sum::<f64>();
        self.rises += rises.iter().sum::<u64>() as usize;
        self.rises_by_one += rises_by_one.iter().sum::<u64>() as usize;
        self.has_fractions |= fractions != [0; LANES];
        self.last = numbers[LANES * whole.len()];
        tail.iter().for_each(|&number| self.add(number));
    }

    /// Whether the numbers only count the rows: upwards with few gaps, or in any order with none.
    pub fn count_rows(&self) -> bool {
        let count = self.count as f64;
        let upwards = self.rises + 1 == self.count && self.rises_by_one as f64 >= 0.9 * self.rises as f64;
        let shuffled = self.max - self.min + 1.0 == count && self.sum == (self.min + self.max) * count / 2.0;
        self.count >= 10 && !self.has_fractions && (upwards || shuffled)
    }
}

impl Tally {
    pub fn new(name: &ColumnName, settings: &ColumnSettings, is_target: bool) -> Self {
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        Self {
            name: name.clone(),
            settings: settings.clone(),
            is_target,
            present: 0,
            numbers: Numbers {
                count: 0,
                min,
                max,
                sum: 0.0,
                last: f64::NAN,
                rises: 0,
                rises_by_one: 0,
                has_fractions: false,
            },
            texts: Texts::default(),
            number_counts: HashMap::default(),
            text_counts: HashMap::default(),
            uncounted: 0,
        }
    }

    pub fn add(&mut self, column: &Column) {
        let has_words = column.texts().any(|text| !Cell::Text(text).is_missing_among_numbers());
        let room = match self.settings.kind {
            Some(ColumnType::Category) => MOST_VALUES,
            _ if self.is_target || has_words => FEW_VALUES,
            _ => 0,
        };
        if let Some(numbers) = column.numbers().filter(|_| room == 0 && self.settings.missing.is_empty()) {
            let is_whole = dispatch!(|_simd| !numbers.iter().fold(false, |any, number| any | number.is_nan()));
            if is_whole {
                (self.present, self.uncounted) = (self.present + numbers.len(), self.uncounted + numbers.len());
                return dispatch!(|_simd| self.numbers.add_all(numbers));
            }
        }
        for number in
            column.coded().flatten().filter(|&number| self.settings.mask(Cell::Number(number)) != Cell::Missing)
        {
            self.present += 1;
            self.numbers.add(number);
            if self.number_counts.len() < room || (room > 0 && self.number_counts.contains_key(&number.to_bits())) {
                *self.number_counts.entry(number.to_bits()).or_default() += 1;
            } else {
                self.uncounted += 1;
            }
        }
        for (text, count) in column.texts().zip(column.text_counts()) {
            if count > 0 && self.settings.mask(Cell::Text(text)) != Cell::Missing {
                self.add_text(text, count);
            }
        }
    }

    fn add_text(&mut self, text: &str, count: usize) {
        self.present += count;
        let has_room = self.text_counts.len() < MOST_VALUES && self.settings.kind != Some(ColumnType::Id);
        match self.text_counts.get_mut(text) {
            Some(known) => *known += count,
            None if has_room => drop(self.text_counts.insert(text.into(), count)),
            None => self.uncounted += count,
        }
        let cell = Cell::Text(text);
        if cell.is_missing_among_numbers() {
            return self.texts.blanks += count;
        }
        if let Some(number) = cell.as_number() {
            (0..count).for_each(|_| self.numbers.add(number));
            // A feature's `07` is an hour or a month, but a target's is a label.
            let is_code = text.bytes().all(|byte| byte.is_ascii_digit()) && (text.len() > 2 || self.is_target);
            return self.texts.codes += if is_code { count } else { 0 };
        }
        self.texts.stray.get_or_insert_with(|| text.into());
        // Trying every date format on a million ids would take seconds.
        let is_hopeless = self.texts.words > 1000 + 10 * self.texts.times;
        let readings = if is_hopeless { Readings::default() } else { Readings::of_text(text) };
        if !readings.is_time() {
            return self.texts.words += count;
        }
        self.texts.times += count;
        if let Some(witness) = readings.proves().map(|order| order as usize).or(readings.is_ambiguous().then_some(2)) {
            self.texts.witnesses[witness].get_or_insert_with(|| text.into());
        }
        for order in [DateOrder::DayFirst, DateOrder::MonthFirst] {
            let (span, time) =
                (&mut self.texts.spans[order as usize], readings.under(Some(order)).map_or(0.0, |at| at.local));
            *span = Some(span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        }
    }

    pub fn date_order(&self) -> Result<Option<DateOrder>> {
        let witnesses = self.texts.witnesses.iter().flatten().map(|text| (text.as_str(), Readings::of_text(text)));
        self.settings.date_order.map_or_else(|| settle_order(&self.name, witnesses, None), |order| Ok(Some(order)))
    }

    /// The earliest and latest local time, in seconds.
    pub fn span(&self) -> Option<(f64, f64)> {
        let from_numbers = || {
            let time = |number| Readings::of(Cell::Number(number)).under(None).map(|at| at.local);
            time(self.numbers.min).zip(time(self.numbers.max))
        };
        let from_texts = self.texts.spans[self.date_order().ok()?.map_or(0, |order| order as usize)];
        from_texts.or_else(|| (self.numbers.count > 0).then(from_numbers).flatten())
    }

    /// Distinct numbers, however they were written, as far as they were counted.
    pub fn distinct_numbers(&self) -> usize {
        self.number_counts.len() + self.text_counts.keys().filter(|text| Cell::Text(text).as_number().is_some()).count()
    }

    /// Distinct values, as far as they were counted.
    pub fn distinct(&self) -> usize {
        self.number_counts.len() + self.text_counts.len()
    }

    /// Whether its times are mostly numbers that count from some start of their own.
    pub fn holds_counts(&self) -> bool {
        self.numbers.count > self.texts.times && Moment::is_count(self.numbers.min)
    }

    /// Whether `NA` and its like mean missing here, because numbers outnumber words.
    pub fn holds_numbers(&self) -> bool {
        self.numbers.count > self.texts.words + self.texts.times
    }

    /// Each counted value's spelling with its count, commonest first.
    pub fn values(&self) -> Vec<(String, usize)> {
        let numbers =
            self.number_counts.iter().map(|(&bits, &count)| (Cell::Number(f64::from_bits(bits)).to_string(), count));
        let is_value = |text: &str| !(self.holds_numbers() && Cell::Text(text).is_missing_among_numbers());
        let texts =
            self.text_counts.iter().filter(|(text, _)| is_value(text)).map(|(text, &count)| (text.clone(), count));
        let mut values: Vec<_> = numbers.chain(texts).collect();
        values.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        values
    }
}
