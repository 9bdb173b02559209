//! The first page: a place to drop a file, and the models.

use maud::{Markup, html};
use strum::IntoEnumIterator;

use super::count;
use crate::domain::plan::EngineKind;
use crate::service::{Model, Page};

pub fn engine_choice(first: &str) -> Markup {
    html! {
        select name="engine" aria-label="Engine" {
            option value="" { (first) }
            @for engine in EngineKind::iter() { option { (engine) } }
        }
    }
}

pub fn render(models: &Page<Model>) -> Markup {
    html! {
        header { div { h1 { "Learn from a file" } p.muted { "Drop a table, pick the column to predict, and train. Types and settings are inferred." } } }
        form.card data-action="create" {
            label.drop {
                input type="file" name="file" required;
                strong { "Drop a CSV here" }
                span.muted { "or click to choose one" }
            }
            div.fields hidden {
                label { "Predict" input name="target" list="header" required autocomplete="off"; datalist #header {} }
                label { "Model name" input name="name" required; }
                label { "Engine" (engine_choice("default")) }
                button.primary { "Upload and train" }
            }
            p.error role="alert" {}
        }
        @if !models.items.is_empty() { h2 { "Models" } }
        div.models {
            @for model in &models.items {
                a.card href=(format!("/ui/models/{}", model.name)) {
                    h3 { (model.name) }
                    p.muted { "predicts " (model.targets.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")) }
                    p {
                        span.chip { (count(model.sample_count)) " samples" }
                        @if let Some(number) = model.active_version { span.chip.good { "version " (number) } }
                        @if model.online == Some(true) { span.chip.good { "online" } }
                    }
                }
            }
        }
        @if let Some(cursor) = &models.next_cursor { p { a href=(format!("/?cursor={cursor}")) { "More models →" } } }
    }
}
