//! A version's scores and curves.

use maud::{Markup, html};

use super::diagram::diagram;
use super::plot::{Line, plot};
use super::{count, figure, percent};
use crate::train::evaluation::{EpochLoss, Evaluation, TargetEvaluation};
use crate::train::{Scores, SplitScores, Version};

/// Classes up to which a confusion matrix can be read.
const MOST_CLASSES: usize = 30;

fn held_out(splits: &SplitScores) -> Option<&Scores> {
    splits.test.as_ref().or(splits.validation.as_ref())
}

pub fn headline(splits: &SplitScores) -> String {
    match held_out(splits).map(|own| (own.accuracy.zip(own.log_loss), own.rmse)) {
        Some((Some((accuracy, loss)), _)) => format!("{} · log loss {}", percent(accuracy), figure(loss)),
        Some((_, Some(rmse))) => format!("RMSE {}", figure(rmse)),
        _ => "none".into(),
    }
}

pub fn tiles(scores: &Scores, baseline: &str) -> Markup {
    let (base, name) = scores.persistence.as_ref().map_or((&scores.baseline, baseline), |own| (own, "persistence"));
    let [share, plain]: [fn(f64) -> String; 2] = [percent, figure];
    let all = [
        ("Accuracy", scores.accuracy, base.accuracy, share),
        ("ROC area", scores.roc_auc, base.roc_auc, plain),
        ("Log loss", scores.log_loss, base.log_loss, plain),
        ("Balanced accuracy", scores.balanced_accuracy, None, share),
        ("RMSE", scores.rmse, base.rmse, plain),
        ("Mean absolute error", scores.mae, base.mae, plain),
        ("R²", scores.r2, None, plain),
    ];
    html! {
        div.tiles { @for (label, value, base, show) in all { @if let Some(value) = value {
            div.card {
                span.muted { (label) }
                strong { (show(value)) }
                span.muted { @if let Some(base) = base { (name) " " (show(base)) } @else { "on " (count(scores.rows as u64)) " rows" } }
            }
        } } }
    }
}

pub fn render(version: &Version, evaluation: &Evaluation) -> Markup {
    let points = evaluation.learning_curves.first().map_or(&[][..], |curve| &curve.points);
    let line = |label, of: fn(&EpochLoss) -> Option<f32>| {
        Line::new(label, points.iter().filter_map(|own| Some((own.epoch.into(), of(own)?.into()))))
    };
    let losses = plot(
        "Loss",
        ["epoch", ""],
        &[line("validation", |own| own.validation_loss), line("training", |own| Some(own.train_loss))],
    );
    html! {
        @for (index, (target, own)) in evaluation.targets.iter().enumerate().take(8) {
            h2 {
                "Version " (version.version) @if evaluation.targets.len() > 1 { ": " (target) }
                span.chip { (version.engine) }
                span.chip { (count(own.rows as u64)) " " (own.split) " rows" }
                @if version.active { span.chip.good { "active" } }
            }
            @if let Some(scores) = version.metrics.get(target).and_then(|splits| held_out(splits).or(splits.train.as_ref())) { (tiles(scores, "baseline")) }
            div.grid { @if index == 0 { (losses) } (details(own)) }
        }
        @for warning in version.warnings.iter().take(12) {
            p.notice { @if let Some(column) = &warning.column { strong { (column) } ": " } (warning.message) }
        }
        @if let Some(graph) = &version.graph {
            h2 { @if version.lineage.as_ref().is_some_and(|steps| steps.len() > 1) { "Evolved graph" } @else { "Graph" } }
            div.card {
                (diagram(graph))
                @if let Some(lineage) = &version.lineage { div.scroll { table {
                    thead { tr { th { "Generation" } th { "Change" } th.number { "Parameters" } th.number { "Validation loss" } } }
                    tbody { @for step in lineage { tr {
                        td { (step.generation) }
                        td { @if step.mutations.is_empty() { "the starting graph" } @else { (step.mutations.join("; ")) } }
                        td.number { (count(step.parameters as u64)) }
                        td.number { (figure(step.validation_loss)) }
                    } } }
                } } }
            }
        }
    }
}

fn details(own: &TargetEvaluation) -> Markup {
    let (diagonal, largest) =
        (|| Line::reference("", [(0.0, 0.0), (1.0, 1.0)]), own.ranking.first().map_or(0.0, |first| first.importance));
    html! {
        @if let Some((roc, positive)) = own.roc.as_ref().zip(own.positive.as_ref()) {
            @let points = [(0.0, 0.0)].into_iter().chain(roc.iter().map(|point| (point.false_positive_rate, point.true_positive_rate)));
            (plot("ROC", ["false positive rate", "true positive rate"], &[Line::new(positive, points), diagonal()]))
        }
        @if let Some(bands) = own.residuals.as_ref().map(|residuals| &residuals.by_prediction) {
            (plot("Actual against predicted", ["predicted", ""], &[
                Line::new("mean actual", bands.iter().map(|band| (band.predicted, band.predicted + band.mean))),
                Line::reference("ideal", bands.iter().map(|band| (band.predicted, band.predicted))),
            ]))
        }
        figure.card {
            figcaption { h3 { "Columns that matter" } }
            div.bars { @for rank in own.ranking.iter().take(9) {
                span title=(rank.column) { (rank.column) }
                div { i style=(format!("width:{:.1}%", (100.0 * rank.importance / largest.max(1e-12)).clamp(0.5, 100.0))) {} }
                span.muted.number { (format!("{:.3}", rank.importance.max(0.0))) }
            } }
        }
        @if let Some(confusion) = own.confusion.as_ref().filter(|own| own.classes.len() <= MOST_CLASSES) {
            figure.card.wide[confusion.classes.len() > 6] {
                figcaption { h3 { "Confusion" } span.muted { "actual down, predicted across" } }
                div.scroll { table.confusion {
                    tr { th {} @for class in &confusion.classes { th { (class) } } }
                    @for (class, row) in confusion.classes.iter().zip(&confusion.matrix) { tr {
                        th { (class) }
                        @for &cell in row {
                            @let share = (cell / row.iter().sum::<f64>().max(1e-12)).clamp(0.0, 1.0);
                            td.strong[share > 0.5] style=(format!("--share:{:.0}%", 100.0 * share.powf(0.8))) { @if cell != 0.0 { (figure(cell)) } }
                        }
                    } }
                } }
            }
        }
        @if let Some(bins) = &own.calibration {
            (plot("Calibration", ["predicted", "observed"], &[Line::new("", bins.iter().map(|bin| (bin.predicted, bin.observed))), diagonal()]))
        }
        @if let Some(curve) = &own.precision_recall {
            (plot("Precision and recall", ["recall", "precision"], &[Line::new("", curve.iter().map(|point| (point.recall, point.precision)))]))
        }
    }
}
