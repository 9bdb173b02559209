//! A model's page: its job, versions, rules and columns, and a form to try it.

use maud::{Markup, html};

use super::home::engine_choice;
use super::plot::{Line, plot};
use super::version::{self, headline, tiles};
use super::{count, figure, percent};
use crate::domain::term::Term;
use crate::domain::{Cell, ColumnType, Job, JobStatus, Progress};
use crate::encode::ColumnProfile;
use crate::math::statistics::rounded;
use crate::model::Rule;
use crate::service::Overview;
use crate::train::Version;
use crate::train::online::OnlineStatus;

pub fn render(overview: &Overview) -> Markup {
    let model = &overview.model;
    html! {
        header data-model=(model.name) {
            div {
                h1 { (model.name) }
                p.muted {
                    "predicts " strong { (model.targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")) }
                    " from " (count(model.sample_count)) " samples"
                    @if model.active_version.is_some() && model.samples_since_training > 0 { ", " (count(model.samples_since_training)) " of them since training" }
                }
            }
            form.row data-action="train" { (engine_choice("the model's plan")) button.primary { "Train" } p.error role="alert" {} }
        }
        @if let Some(own) = overview.job.as_ref().filter(|own| !matches!(own.status, JobStatus::Succeeded | JobStatus::Canceled)) { (job(own, &[])) }
        @if let Some(status) = &overview.online { (online(status)) }
        @if let Some((own, evaluation)) = &overview.shown { (version::render(own, evaluation)) }
        @if !overview.rules.is_empty() { h2 { "Rules" } (rules(&overview.rules)) }
        @if !overview.terms.is_empty() {
            h2 { "Terms" }
            div.grid { @for (column, terms) in overview.terms.iter().take(12) { (memberships(column, terms)) } }
        }
        @if !overview.versions.is_empty() { h2 { "Versions" } (versions(&overview.versions, overview.shown.as_ref().map(|own| own.0.version))) }
        @if model.sequence.is_none() && (overview.shown.is_some() || overview.online.is_some()) { h2 { "Try a prediction" } (form(overview)) }
        h2 { "Columns" }
        (columns(&overview.columns))
    }
}

pub fn job(job: &Job, losses: &[Progress]) -> Markup {
    let progress = job.progress;
    let line = |label, of: fn(&Progress) -> Option<f32>| {
        Line::new(
            label,
            losses.iter().filter_map(|own| Some((f64::from(own.generation.or(own.epoch)?), f64::from(of(own)?)))),
        )
    };
    html! {
        section.job data-job=(job.id) data-status=(job.status.name()) {
            @if let Some(error) = &job.error {
                p.notice.bad { "Job " (job.id) " failed: " (error.detail) }
            } @else {
                form.card data-action="cancel" {
                    h3 { @if job.status == JobStatus::Queued { "Waiting to train" } @else { "Training" } }
                    progress value=(progress.fraction) {}
                    p.muted {
                        (percent(progress.fraction.into()))
                        @if let Some(generation) = progress.generation { " · generation " (generation) }
                        @if let Some((epoch, epochs)) = progress.epoch.zip(progress.epochs) { " · epoch " (epoch) " of " (epochs) }
                        @if let Some(loss) = progress.validation_loss { " · validation loss " (figure(loss.into())) }
                    }
                    button { "Cancel" }
                    p.error role="alert" {}
                }
                (plot("Loss", [if progress.generation.is_some() { "generation" } else { "epoch" }, ""], &[line("validation", |own| own.validation_loss), line("training", |own| own.train_loss)]))
            }
        }
    }
}

fn online(status: &OnlineStatus) -> Markup {
    html! {
        h2 { "Learning online" span.chip { (count(status.learned)) " learned" } @if status.paused { span.chip { "paused" } } }
        @if let Some(trouble) = &status.trouble { p.notice { (trouble) } }
        @for (target, scores) in &status.metrics {
            @let (title, history) = (if scores.overall.accuracy.is_some() { "Recent accuracy" } else { "Recent RMSE" }, scores.history.iter());
            (tiles(&scores.recent, "no change"))
            div.grid {
                (plot(&format!("{title}: {target}"), ["samples", ""], &[
                    Line::new("predicted, then learned", history.clone().map(|own| (own.rows as f64, own.score))),
                    Line::reference("no change", history.map(|own| (own.rows as f64, own.baseline))),
                ]))
            }
        }
    }
}

fn rules(rules: &[Rule]) -> Markup {
    let share = |own: Option<f32>| own.map(|own| percent(own.into())).unwrap_or_default();
    html! {
        div.card.scroll { table {
            thead { tr { th { "The most influential" } th.number { "Weight" } th.number { "Coverage" } th.number { "Precision" } } }
            tbody { @for rule in rules {
                @let (premise, conclusion) = rule.text.rsplit_once(" → ").unwrap_or((&rule.text, ""));
                tr {
                    td.rule { (premise) " → " strong { (conclusion) } }
                    td.number { (figure(rule.weight.into())) }
                    td.number { (share(rule.coverage)) }
                    td.number { (share(rule.precision)) }
                }
            } }
        } }
    }
}

fn memberships(column: &str, terms: &[Term]) -> Markup {
    let (low, high) =
        terms.iter().map(Term::extent).fold((f64::MAX, f64::MIN), |all, own| (all.0.min(own.0), all.1.max(own.1)));
    let mut places: Vec<f64> = (-4..=124)
        .map(|step| low + (high - low) * f64::from(step) / 120.0)
        .chain(terms.iter().map(Term::peak))
        .collect();
    places.sort_by(f64::total_cmp);
    let lines: Vec<Line> =
        terms.iter().map(|term| Line::new(&term.name, places.iter().map(|&x| (x, term.membership(x))))).collect();
    plot(column, ["", "membership"], &lines)
}

fn versions(versions: &[Version], shown: Option<u32>) -> Markup {
    html! {
        div.card.scroll { table {
            thead { tr { th { "Version" } th { "Engine" } th { "Held-out score" } th.number { "Samples" } th.number { "Parameters" } th.number { "Seconds" } th { "Trained" } th {} } }
            tbody { @for own in versions {
                tr.selected[Some(own.version) == shown] {
                    td { a href=(format!("?version={}", own.version)) { "Version " (own.version) } }
                    td { (own.engine) }
                    td { @for (_, splits) in own.metrics.iter().take(3) { div { (headline(splits)) } } }
                    td.number { (count(own.samples.total as u64)) }
                    td.number { (count(own.training.parameters as u64)) }
                    td.number { (format!("{:.2}", own.training.seconds)) }
                    td.muted { (own.created_at.replace('T', " ").chars().take(16).collect::<String>()) " UTC" }
                    td.number {
                        @if own.active { span.chip.good { "active" } } @else {
                            form data-action="activate" { input type="hidden" name="version" value=(own.version); button { "Activate" } p.error role="alert" {} }
                        }
                    }
                }
            } }
        } }
    }
}

fn form(overview: &Overview) -> Markup {
    let shown = overview.shown.as_ref().map(|own| &own.0).filter(|own| !own.active || overview.online.is_none());
    let columns =
        shown.map_or(&overview.columns, |own| &own.columns).iter().filter(|own| !own.target && own.unused.is_none());
    let example = |column: &ColumnProfile| match column.kind {
        ColumnType::Number => column.min.zip(column.max).map(|(min, max)| {
            Cell::Number(rounded(0.8 * min + 0.2 * max, if max - min > 0.1 * max.abs() { 2 } else { 6 })).to_string()
        }),
        ColumnType::Timestamp => column.latest.clone(),
        _ => column.top.iter().flatten().next().map(|own| own.value.clone()),
    };
    html! {
        form.card data-action="predict" data-version=[shown.filter(|own| !own.active).map(|own| own.version)] {
            div.fields {
                @for (index, column) in columns.enumerate() {
                    label {
                        (column.name)
                        input data-column=(column.name) data-type=(column.kind) value=[example(column)] list=(format!("values-{index}")) placeholder="missing";
                        datalist id=(format!("values-{index}")) { @for own in column.top.iter().flatten() { option value=(own.value) {} } }
                    }
                }
                button.primary { "Predict" }
            }
            p.error role="alert" {}
            output {}
            pre.curl {}
        }
    }
}

fn columns(columns: &[ColumnProfile]) -> Markup {
    html! {
        div.card.scroll { table {
            thead { tr { th { "Name" } th { "Type" } th.number { "Missing" } th { "Values" } } }
            tbody { @for column in columns.iter().take(500) {
                tr {
                    td { strong { (column.name) } @if column.target { " " span.chip.good { "target" } } }
                    td { (column.kind) }
                    td.number { (count(column.missing as u64)) }
                    td {
                        @if let Some((min, max)) = column.min.zip(column.max) { (figure(min)) " to " (figure(max)) }
                        @if let Some((first, last)) = column.earliest.as_ref().zip(column.latest.as_ref()) { (first) " to " (last) }
                        @for own in column.top.iter().flatten().take(6) { span.chip { (own.value) " " span.muted { (count(own.count as u64)) } } }
                        @if let Some(more) = column.distinct.filter(|&all| all > 6) { span.muted { "and " (count(more as u64 - 6)) " more" } }
                        @if let Some(reason) = &column.unused { div.muted { "Not used: " (reason) } }
                    }
                }
            } }
        } }
    }
}
