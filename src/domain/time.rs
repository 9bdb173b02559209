//! Timestamps in their usual spellings, kept in the sender's local time.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Cell, Code, ColumnName, Error};

pub const DAY: f64 = 86_400.0;

/// How to read a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    /// What the sender's wall clock showed, in seconds since 1970. A bare time is on the first day.
    pub local: f64,
    /// Seconds east of UTC.
    pub offset: i32,
}

impl Moment {
    pub fn utc(self) -> f64 {
        self.local - f64::from(self.offset)
    }

    fn new(clock: DateTime, offset: i32) -> Self {
        Self { local: clock.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_secs_f64(), offset }
    }

    /// Reads a date such as 20240321.
    fn from_digits(number: f64) -> Option<Self> {
        let digits = Some(number as i32)
            .filter(|&digits| f64::from(digits) == number && (19_000_101..=21_001_231).contains(&digits))?;
        Some(Self::new(
            Date::new((digits / 10_000) as i16, (digits / 100 % 100) as i8, (digits % 100) as i8).ok()?.into(),
            0,
        ))
    }

    /// Whether a number is too small to be Unix time, as a step's count or a spreadsheet's date is.
    pub fn is_count(number: f64) -> bool {
        number.abs() < 1e8 && Self::from_digits(number).is_none()
    }

    /// Reads Unix time, whose unit shows in its size for any date after 1973.
    fn from_epoch(mut count: f64) -> Self {
        while count.abs() >= 1e11 {
            count /= 1000.0;
        }
        Self { local: count, offset: 0 }
    }
}

/// What a cell means under each date order. Most spellings mean the same under both.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Readings {
    day_first: Option<Moment>,
    month_first: Option<Moment>,
}

impl Readings {
    /// Reads a cell of a column known to hold timestamps, where a number is Unix time.
    pub fn of(cell: Cell) -> Self {
        match (cell, cell.as_number()) {
            (_, Some(count)) => {
                Self::sure(Some(Moment::from_digits(count).unwrap_or_else(|| Moment::from_epoch(count))))
            }
            (Cell::Text(text), None) => Self::of_text(text),
            _ => Self::default(),
        }
    }

    pub fn of_text(text: &str) -> Self {
        if !(4..=96).contains(&text.len()) || text.bytes().filter(u8::is_ascii_digit).count() < 3 {
            return Self::default();
        }
        if let Some(moment) = iso(text)
            .or_else(|| with_date(text, PLAIN_DATES))
            .or_else(|| Some(Moment::new(DateTime::strptime("%a %b %e %T %Y", text).ok()?, 0)))
        {
            return Self::sure(Some(moment));
        }
        let either = Self { day_first: with_date(text, DAY_FIRST), month_first: with_date(text, MONTH_FIRST) };
        if either.is_time() { either } else { Self::sure(with_time(Date::constant(1970, 1, 1), text)) }
    }

    fn sure(moment: Option<Moment>) -> Self {
        Self { day_first: moment, month_first: moment }
    }

    pub fn is_time(self) -> bool {
        self.day_first.or(self.month_first).is_some()
    }

    pub fn is_ambiguous(self) -> bool {
        self.day_first.zip(self.month_first).is_some_and(|(a, b)| a != b)
    }

    /// The order that this cell proves, as `13/01/2024` does.
    pub fn proves(self) -> Option<DateOrder> {
        match (self.day_first, self.month_first) {
            (Some(_), None) => Some(DateOrder::DayFirst),
            (None, Some(_)) => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// The moment under `order`, or under the only order that fits.
    pub fn under(self, order: Option<DateOrder>) -> Option<Moment> {
        match order {
            Some(DateOrder::MonthFirst) => self.month_first.or(self.day_first),
            _ => self.day_first.or(self.month_first),
        }
    }
}

/// The date order that a column's texts prove, else `known`. Fails if one is needed but unknown.
pub fn settle_order<'a>(
    name: &ColumnName,
    cells: impl Iterator<Item = (&'a str, Readings)>,
    known: Option<DateOrder>,
) -> Result<Option<DateOrder>, Error> {
    let (mut proven, mut conflict, mut ambiguous) = (None, false, None);
    for (text, readings) in cells {
        if let Some(order) = readings.proves() {
            conflict |= proven.replace(order).is_some_and(|earlier| earlier != order);
        } else if readings.is_ambiguous() {
            ambiguous.get_or_insert(text);
        }
    }
    match (proven.filter(|_| !conflict).or(known), ambiguous) {
        (None, Some(text)) => Err(Code::AmbiguousDate
            .because(format!(
                "`{text}` in column `{name}` may have its day or its month first; set the column's \
                 `date_order` to `day_first` or `month_first`"
            ))
            .in_column(name)
            .with_value(text)),
        (order, _) => Ok(order),
    }
}

/// RFC 3339, for a time in milliseconds since 1970.
pub fn rfc3339(milliseconds: i64) -> String {
    jiff::Timestamp::from_millisecond(milliseconds).map(|time| time.to_string()).unwrap_or_default()
}

/// Dates with one reading. Those with dots have their day first wherever they are used.
const PLAIN_DATES: &[&str] = &[
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%a, %d %b %Y",
    "%A, %B %d, %Y",
    "%A, %d %B %Y",
    "%d.%m.%y",
    "%Y-%m",
    "%a %b %d %Y",
    "%d/%b/%Y",
    "%d %b %y",
    "%Y年%m月%d日",
    "%b %Y",
    "%B %Y",
];
const DAY_FIRST: &[&str] = &["%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y", "%d-%m-%y"];
const MONTH_FIRST: &[&str] = &["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y", "%m-%d-%y"];
const TIMES: &[&str] = &["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%H.%M.%S"];

fn iso(text: &str) -> Option<Moment> {
    let pieces = Pieces::parse(text).ok().filter(|_| text.contains(['-', 'T']))?;
    let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
    Some(Moment::new(pieces.date().to_datetime(pieces.time().unwrap_or_default()), offset))
}

fn with_date(text: &str, formats: &[&str]) -> Option<Moment> {
    formats.iter().find_map(|format| {
        let (mut fields, used) = BrokenDownTime::parse_prefix(format, text).ok()?;
        // Without these lengths, version numbers such as 1.2.10 and ranges such as 1000-5 are dates.
        let shortest = match *format {
            "%d.%m.%y" => 8,
            "%Y-%m" => 7,
            _ => 6,
        };
        if fields.day().is_none() {
            fields.set_day(Some(1)).ok()?;
        }
        let date = fields.to_date().ok().filter(|date| date.year() >= 1000 && used >= shortest)?;
        match &text[used..] {
            "" => Some(Moment::new(date.into(), 0)),
            rest => with_time(date, rest.strip_prefix([' ', 'T', ',', ':'])?.trim_start()),
        }
    })
}

fn with_time(date: Date, text: &str) -> Option<Moment> {
    // Some systems put a narrow no-break space before AM and PM.
    let text = text.replace('\u{202f}', " ");
    TIMES.iter().find_map(|format| {
        let (fields, used) = BrokenDownTime::parse_prefix(format, &text).ok()?;
        let shortest = if format.contains(':') { 4 } else { 8 };
        let time: Time = fields.to_time().ok().filter(|_| used >= shortest)?;
        // What follows an offset is the zone's name again.
        let mut rest = text[used..].split_whitespace();
        let zone = rest.next().unwrap_or("");
        if rest.next().is_some() && !zone.contains(['+', '-']) {
            return None;
        }
        let offset = match zone.strip_prefix("UTC").or(zone.strip_prefix("GMT")).unwrap_or(zone) {
            "" | "Z" => 0,
            // An abbreviation such as CET may stand for several offsets, but the wall clock is as written.
            zone if (3..=5).contains(&zone.len())
                && zone.ends_with('T')
                && zone.bytes().all(|byte| byte.is_ascii_uppercase()) =>
            {
                0
            }
            zone if zone.len() == 2 && zone.starts_with(['+', '-']) => 3600 * zone.parse::<i32>().ok()?,
            zone => ["%:z", "%z", "%:::z"]
                .iter()
                .find_map(|format| BrokenDownTime::parse(format, zone).ok()?.offset())?
                .seconds(),
        };
        Some(Moment::new(date.to_datetime(time), offset))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn local(text: &str) -> Option<f64> {
        Readings::of_text(text).under(None).map(|moment| moment.local)
    }

    #[test]
    fn usual_spellings_are_the_same_moment() {
        for text in [
            "2024-03-21T14:05:00",
            "2024-03-21 14:05",
            "2024-03-21T14:05:00+09:00",
            "2024-03-21T14:05:00.000Z",
            "2024-03-21 14:05:00 UTC",
            "2024/3/21 14:05:00",
            "21/03/2024 14:05",
            "21.03.2024 14.05.00",
            "3/21/24 2:05:00 PM",
            "3/21/2024, 2:05\u{202f}PM",
            "21-Mar-2024 14:05",
            "March 21, 2024 2:05 pm",
            "Thu, 21 Mar 2024 14:05:00 +0100",
        ] {
            assert_eq!(local(text), Some(1_711_029_900.0), "{text}");
        }
    }

    #[test]
    fn codes_and_versions_are_not_times() {
        for text in ["1.2.10", "10.0.0.1", "1000-5", "10-19", "A123", "555-1234", "1:2"] {
            assert_eq!(local(text), None, "{text}");
        }
    }

    #[test]
    fn an_offset_moves_utc_but_not_the_clock() {
        let moment = Readings::of_text("1970-01-01T23:50:00+02:00").under(None).unwrap();
        assert_eq!((moment.local, moment.utc()), (85_800.0, 78_600.0));
    }

    #[test]
    fn one_proving_date_settles_a_column() {
        let settle = |texts: &[&str]| {
            let cells = texts.iter().map(|&text| (text, Readings::of_text(text)));
            settle_order(&ColumnName::new("day"), cells, None).map_err(|error| error.code)
        };
        assert_eq!(settle(&["01/02/2024"]), Err(Code::AmbiguousDate));
        assert_eq!(settle(&["01/02/2024", "13/02/2024"]), Ok(Some(DateOrder::DayFirst)));
        assert_eq!(settle(&["01/02/2024", "13/02/2024", "02/13/2024"]), Err(Code::AmbiguousDate));
    }
}
