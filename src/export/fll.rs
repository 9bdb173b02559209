//! A fuzzy model in fuzzylite's language, FLL.
//!
//! Categories, weekdays and classes become their indices, the time of day hours, and the season days of the
//! year. A column that may be missing gets a second input, `<name>_missing`, which is 1 when it is.

use std::fmt::Write;

use foldhash::HashSet;

use crate::domain::term::{Term, TermShape};
use crate::domain::{Code, Result};
use crate::encode::{Cycle, Feature, FeatureKind, Reader, Scale, Schema};
use crate::engine::fuzzy::inference::RESOLUTION;
use crate::engine::fuzzy::variable::{MISSING, Variable};
use crate::engine::fuzzy::{Fuzzy, Target};
use crate::math::bits::Ones;
use crate::model::{Ensemble, Predictor};

/// Words that mean something in a rule, or to the parser of its formulas.
const RESERVED: &str = "if is then and or with not any very seldom somewhat extremely abs acos acosh asin asinh atan atan2 atanh ceil \
    cos cosh eq exp fabs floor fmod ge gt le log log10 log1p lt max min neq pow round sin sinh sqrt tan tanh nan inf";

/// Makes names that FLL can hold, and that differ from each other.
#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn of(&mut self, text: &str) -> String {
        let mut name: String =
            text.chars().take(60).map(|own| if own.is_ascii_alphanumeric() { own } else { '_' }).collect();
        if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || RESERVED.split(' ').any(|word| word == name)
        {
            name.insert(0, '_');
        }
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

/// A variable as it is written: its name, range, and each term's name and shape.
struct Written {
    name: String,
    range: (f64, f64),
    terms: Vec<(String, String)>,
}

fn shape(term: &Term) -> String {
    term.parameters.iter().fold(term.shape.to_string(), |text, own| format!("{text} {own:?}"))
}

fn numbers(name: String, terms: Vec<Term>, scale: Scale) -> Written {
    let terms: Vec<Term> = terms.iter().map(|term| scale.undo_term(term)).collect();
    let range =
        terms.iter().map(Term::extent).fold((f64::MAX, f64::MIN), |all, own| (all.0.min(own.0), all.1.max(own.1)));
    let mut names = Names::default();
    let name_of = |(index, term): (usize, &Term)| {
        (names.of(&if term.name.is_empty() { format!("t{index}") } else { term.name.clone() }), shape(term))
    };
    Written { name, range, terms: terms.iter().enumerate().map(name_of).collect() }
}

/// One term for each label. With `last`, the final term reaches to that index.
fn indices(name: String, labels: &[impl AsRef<str>], last: usize) -> Written {
    let mut names = Names::default();
    let term = |(index, label): (usize, &_)| {
        let end = if index + 1 == labels.len() { last } else { index };
        (
            names.of(AsRef::<str>::as_ref(label)),
            shape(&Term::new(TermShape::Rectangle, &[index as f32 - 0.4, end as f32 + 0.4])),
        )
    };
    Written { name, range: (-0.5, last as f64 + 0.5), terms: labels.iter().enumerate().map(term).collect() }
}

fn input(name: String, variable: &Variable, feature: &Feature, schema: &Schema) -> Written {
    match (feature.kind, &schema.columns[feature.column].reader) {
        (FeatureKind::Number(scale), _) => numbers(name, variable.terms(false), scale),
        (FeatureKind::Category(count), Reader::Category(known)) => {
            indices(name, &known.labels()[..variable.count().min(count)], count.max(1) - 1)
        }
        (FeatureKind::Cycle(Cycle::Weekday), _) => indices(name, &["mon", "tue", "wed", "thu", "fri", "sat", "sun"], 6),
        (kind, _) => {
            let turn = if kind == FeatureKind::Cycle(Cycle::TimeOfDay) { 24.0 } else { 365.2425 };
            let step = turn / variable.count() as f64;
            let term = |index: usize| match index as f64 * step {
                0.0 => format!("Discrete 0 1 {step} 0 {} 0 {turn} 1", turn - step),
                peak => format!("Triangle {} {peak} {}", peak - step, peak + step),
            };
            Written {
                name,
                range: (0.0, turn),
                terms: (0..variable.count()).map(|index| (format!("t{index}"), term(index))).collect(),
            }
        }
    }
}

impl Written {
    fn write(&self, kind: &str, settings: &str, out: &mut String) -> std::fmt::Result {
        write!(
            out,
            "{kind}: {}\n  enabled: true\n  range: {:?} {:?}\n  lock-range: false\n{settings}",
            self.name, self.range.0, self.range.1
        )?;
        self.terms.iter().try_for_each(|(name, shape)| writeln!(out, "  term: {name} {shape}"))
    }
}

fn output(name: String, target: &Target, own: &crate::encode::Target, engine: &Fuzzy) -> (Written, String) {
    let (Some(output), Some(scale)) = (&target.output, own.scale()) else {
        return (
            indices(name, own.classes(), own.classes().len() - 1),
            format!("SmallestOfMaximum {}", own.classes().len()),
        );
    };
    let mut written = numbers(name, output.variable.terms(true), scale);
    written.range = (scale.undo(output.range.0), scale.undo(output.range.1));
    if !engine.logic.defuzzifier.is_weighted() {
        return (written, format!("{} {RESOLUTION}", engine.logic.defuzzifier));
    }
    written
        .terms
        .iter_mut()
        .zip(&output.peaks)
        .for_each(|(term, &peak)| term.1 = format!("Constant {:?}", scale.undo(peak)));
    (written, format!("{} TakagiSugeno", engine.logic.defuzzifier))
}

/// The condition that a variable has one of these terms.
fn condition(variable: &Written, flag: Option<&Written>, terms: u64) -> String {
    let named =
        Ones(terms).filter_map(|term| variable.terms.get(term)).map(|(term, _)| format!("{} is {term}", variable.name));
    let named: Vec<String> = named.collect();
    let any = if named.len() > 1 { format!("( {} )", named.join(" or ")) } else { named.concat() };
    match (flag.map(|flag| &flag.name), terms >> MISSING & 1 == 1) {
        (None, _) => any,
        (Some(flag), true) if named.is_empty() => format!("{flag} is yes"),
        (Some(flag), true) => format!("( {flag} is yes or {any} )"),
        (Some(flag), false) => format!("( {flag} is no and {any} )"),
    }
}

fn write(engine: &Fuzzy, schema: &Schema, model: &str, out: &mut String) -> std::fmt::Result {
    let (mut names, logic, mut inputs) = (Names::default(), engine.logic, Vec::new());
    writeln!(out, "Engine: {}", Names::default().of(model))?;
    for (variable, feature) in engine.variables.iter().zip(schema.features()) {
        let part = if let FeatureKind::Cycle(cycle) = feature.kind { format!("_{cycle}") } else { String::new() };
        let name = names.of(&format!("{}{part}", schema.columns[feature.column].name));
        let flag = feature.has_missing.then(|| indices(names.of(&format!("{name}_missing")), &["no", "yes"], 1));
        let own = input(name, variable, &feature, schema);
        [&own].into_iter().chain(&flag).try_for_each(|written| written.write("InputVariable", "", out))?;
        inputs.push((own, flag));
    }
    let mut blocks = String::new();
    for (target, own) in engine.targets.iter().zip(&schema.targets) {
        let (output, defuzzifier) = output(names.of(own.name.as_str()), target, own, engine);
        let settings = format!(
            "  aggregation: {}\n  defuzzifier: {defuzzifier}\n  default: nan\n  lock-previous: false\n",
            logic.aggregation
        );
        output.write("OutputVariable", &settings, out)?;
        let implication =
            if target.output.is_some() { logic.implication.to_string() } else { "AlgebraicProduct".into() };
        write!(
            blocks,
            "RuleBlock: {}_rules\n  enabled: true\n  conjunction: {}\n  disjunction: BoundedSum\n",
            output.name, logic.conjunction
        )?;
        write!(blocks, "  implication: {implication}\n  activation: General\n")?;
        for premise in &target.tree.premises {
            let conditions = premise
                .conditions
                .iter()
                .map(|&(variable, terms)| condition(&inputs[variable].0, inputs[variable].1.as_ref(), terms));
            let conditions = conditions
                .reduce(|all, next| format!("{all} and {next}"))
                .unwrap_or_else(|| format!("{} is any", inputs[0].0.name));
            for &(outcome, weight) in &premise.conclusions {
                writeln!(
                    blocks,
                    "  rule: if {conditions} then {} is {} with {weight}",
                    output.name,
                    output.terms[usize::from(outcome)].0
                )?;
            }
        }
    }
    out.write_str(&blocks)
}

pub fn fll(predictor: &Predictor, model: &str) -> Result<String> {
    let Ensemble::Fuzzy(members) = &predictor.ensemble else {
        return Err(Code::Unsupported
            .because("only the `fuzzy` engine can be written as FLL, once it has learned something; use `export`"));
    };
    if predictor.schema.series.is_some() {
        return Err(Code::Unsupported.because("FLL cannot express the windows of a `sequence`; use `export`"));
    }
    let mut out = String::new();
    write(&members[0], &predictor.schema, model, &mut out).expect("memory takes it");
    Ok(out)
}
