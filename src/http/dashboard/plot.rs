//! Line plots as SVG. Their colours are only tokens, which the style sheet replaces for light and dark.

use std::error::Error;

use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;

use super::figure;

const INK: RGBColor = RGBColor(0, 0, 0xf0);
const GRID: RGBColor = RGBColor(0, 0, 0xf1);
const COLOURS: usize = 6;

pub struct Line {
    /// Empty for a line that needs no legend.
    pub label: String,
    pub points: Vec<(f64, f64)>,
    pub is_reference: bool,
}

impl Line {
    pub fn new(label: impl ToString, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        Self { label: label.to_string(), points, is_reference: false }
    }

    pub fn reference(label: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { is_reference: true, ..Self::new(label, points) }
    }
}

fn draw(lines: &[Line], axes: [&str; 2], svg: &mut String) -> Result<(), Box<dyn Error>> {
    let range = |of: fn(&(f64, f64)) -> f64, margin: f64| {
        let values = lines.iter().flat_map(|line| &line.points).map(|point| of(point).clamp(-1e100, 1e100));
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), own| (low.min(own), high.max(own)));
        let (low, high) = if low > high { (0.0, 1.0) } else { (low, high) };
        let pad =
            if high - low > 1e-9 * high.abs().max(1e-9) { margin * (high - low) } else { 0.5 * high.abs().max(1.0) };
        low - pad..high + pad
    };
    let area = SVGBackend::with_string(svg, (460, 270)).into_drawing_area();
    let mut builder = ChartBuilder::on(&area);
    builder.margin(6).margin_right(16).x_label_area_size(38).y_label_area_size(if axes[1].is_empty() {
        48
    } else {
        62
    });
    let mut chart = builder.build_cartesian_2d(range(|point| point.0, 0.0), range(|point| point.1, 0.03))?;
    let (font, tick) = (("sans-serif", 14).into_font().color(&INK), |value: &f64| {
        format!("{:.9}", value).parse().map_or(String::new(), short)
    });
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(6).y_labels(6).max_light_lines(0).bold_line_style(GRID).axis_style(GRID).label_style(font);
    mesh.x_desc(axes[0]).y_desc(axes[1]).x_label_formatter(&tick).y_label_formatter(&tick).draw()?;
    for (index, line) in lines.iter().enumerate().rev() {
        let points = line.points.iter().copied();
        match line.is_reference {
            true => chart.draw_series(DashedLineSeries::new(points, 4, 4, INK.stroke_width(1)))?,
            false => {
                chart.draw_series(LineSeries::new(points, RGBColor(0, 0, (index % COLOURS) as u8).stroke_width(2)))?
            }
        };
    }
    Ok(area.present()?)
}

fn short(value: f64) -> String {
    match figure(value) {
        _ if value.abs() >= 10_000.0 && value.abs() < 1e9 => format!("{}k", value / 1000.0),
        text if text.contains('.') && !text.contains('e') => text.trim_end_matches('0').into(),
        text => text,
    }
}

/// `axes` are our own words. The lines' labels may be the user's, and stay outside the SVG.
pub fn plot(title: &str, axes: [&'static str; 2], lines: &[Line]) -> Markup {
    let mut svg = String::new();
    if draw(lines, axes, &mut svg).is_err() {
        svg.clear();
    }
    html! {
        figure.card.plot {
            figcaption {
                h3 { (title) }
                @for (index, line) in lines.iter().enumerate().filter(|(_, line)| !line.label.is_empty()) {
                    span.legend.(if line.is_reference { "reference".into() } else { format!("c{}", index % COLOURS) }) { (line.label) }
                }
            }
            (PreEscaped(svg))
        }
    }
}
