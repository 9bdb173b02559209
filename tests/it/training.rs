use serde_json::json;

use crate::server::{Server, has_warning, number};
use crate::tables::{csv, disc, prices};

#[test]
fn every_way_to_train_learns_a_disc() {
    let server = Server::start();
    server.create(json!({}));
    server.upload(&disc(800));
    let classic = json!({"optimizer": "sgd", "batch_size": 1, "activation": "sigmoid", "loss": "squared_error", "momentum": 0.9, "learning_rate": 0.1});
    let sections = [
        classic,
        json!({"optimizer": "sgd", "schedule": "tmva"}),
        json!({"optimizer": "sgd", "schedule": "robbins_monro", "batch_size": 0, "learning_rate": 0.3}),
        json!({"optimizer": "rprop"}),
        json!({"optimizer": "lbfgs", "weight_decay": 0.0001}),
        json!({"optimizer": "bfgs", "hidden": [8], "activation": "tanh", "regulator": true}),
        json!({"batch_size": 1, "hidden": [16], "members": 1, "activation": "gelu"}),
        json!({"hidden": [32], "members": 1, "bins": 16, "schedule": "constant"}),
        json!({"hidden": [32], "members": 1, "transforms": ["normalize", "decorrelate", "pca"]}),
        json!({"hidden": [32], "members": 1, "transforms": ["uniform", "gauss"]}),
    ];
    for section in sections {
        let version = server.train(json!({"epochs": 120, "mlp": section}));
        assert!(number(&version["metrics"]["y"]["validation"]["accuracy"]) > 0.9, "{section}: {}", version["metrics"]);
        assert_eq!(server.predict(json!({"a": 0.1, "b": 0, "noise": 0}))["label"], "in", "{section}");
    }
}

#[test]
fn robust_losses_shrug_off_wild_labels() {
    let server = Server::start();
    server.create(json!({}));
    server.upload(&csv("x,y", 1000, |row, dice| {
        Some(dice.number()).map(|x| format!("{x},{}", if row % 10 == 0 { 30.0 } else { x })).unwrap()
    }));
    let errors = ["absolute_error", "huber", "squared_error"].map(|loss| {
        server.train(json!({"validation_fraction": 0, "mlp": {"loss": loss}}));
        (number(&server.predict(json!({"x": 0.5}))["value"]) - 0.5).abs()
    });
    assert!(errors[0] < 0.3 && errors.is_sorted() && errors[2] > 1.5, "{errors:?}");
}

#[test]
fn a_plan_that_cannot_work_is_refused_with_the_reason() {
    let server = Server::start();
    server.create(json!({}));
    server.upload(&prices(50));
    for (plan, words) in [
        (json!({"mlp": {"optimizer": "bfgs", "batch_size": 32}}), "needs the full batch"),
        (json!({"mlp": {"learning_rate": -1}}), "`learning_rate` must be"),
        (json!({"engine": "mlp", "graph": {}}), "would do nothing"),
    ] {
        server.post("M/jobs", plan).refused(422, "invalid_plan", words);
    }
    assert_eq!(server.job(json!({"metric": "roc_auc"}))["error"]["code"], "invalid_plan");
}

#[test]
fn a_diverging_run_starts_again_more_carefully() {
    let server = Server::start();
    let version = server.fit(json!({}), &prices(300), json!({"mlp": {"optimizer": "sgd", "learning_rate": 50}}));
    assert!(has_warning(&version, "diverged"));
    assert!(number(&server.predict(json!({"a": 0, "plan": "pro"}))["value"]).is_finite());
}

#[test]
fn patience_stops_early_and_the_best_epoch_is_kept() {
    let server = Server::start();
    let noise = csv("a,b,y", 200, |_, dice| format!("{},{},{}", dice.number(), dice.number(), dice.below(2)));
    let version = server.fit(
        json!({}),
        &noise,
        json!({"epochs": 150, "patience": 5, "mlp": {"members": 1, "schedule": "constant"}}),
    );
    let (training, curve) = (&version["training"], &server.get("M/versions/1/evaluation").ok()["learning_curves"][0]);
    assert_eq!(
        (&training["stopped_by"], number(&training["epochs"])),
        (&json!("patience"), number(&curve["best_epoch"]) + 5.0)
    );
    let least = curve["points"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| number(&point["validation_loss"]))
        .fold(f64::MAX, f64::min);
    assert!((least - number(&version["metrics"]["y"]["validation"]["log_loss"])).abs() < 1e-5);
}

#[test]
fn importance_sampling_favours_hard_events() {
    // One row in fifty follows another rule, and a uniform draw of a twentieth hardly meets it.
    let table = csv("x,kind,y", 2000, |row, dice| {
        Some(dice.number())
            .map(|x| {
                if row % 50 == 0 {
                    format!("{x},odd,{}", x < 0.0)
                } else {
                    format!("{},usual,{}", x + x.signum(), x > 0.0)
                }
            })
            .unwrap()
    });
    let server = Server::start();
    let losses = [0, 1].map(|importance| {
        let plan =
            json!({"validation_fraction": 0, "epochs": 25, "sampling": {"fraction": 0.05, "importance": importance}});
        number(&server.fit(json!({}), &table, plan)["metrics"]["y"]["train"]["log_loss"])
    });
    assert!(losses[1] < 0.7 * losses[0], "{losses:?}");
}

#[test]
fn columns_that_only_add_noise_are_left_out_by_default() {
    let (server, noise) = (Server::start(), (0..20).map(|column| format!("n{column},")).collect::<String>());
    let table = crate::tables::csv(&format!("{noise}a,b,y"), 1500, |_, dice| {
        let (noise, a, b) =
            ((0..20).map(|_| format!("{},", dice.number())).collect::<String>(), dice.number(), dice.number());
        format!("{noise}{a},{b},{}", (a > 0.3 || b > 0.6) != (dice.below(20) == 0))
    });
    let (chosen, all) = (server.fit(json!({}), &table, json!({})), server.train(json!({"select_columns": false})));
    let loss = |version: &serde_json::Value| number(&version["metrics"]["y"]["validation"]["log_loss"]);
    assert!(
        crate::server::has_warning(&chosen, "unhelpful_columns") && loss(&chosen) < 0.9 * loss(&all),
        "{} and {}",
        loss(&chosen),
        loss(&all)
    );
}

#[test]
fn a_sensor_that_only_wandered_along_with_the_target_is_left_out_of_a_log() {
    let server = Server::start();
    let log = csv("cause,bystander,other,y", 4000, |row, dice| {
        let (cause, slow) = ((row as f64 / 40.0).sin(), row as f64 / 4000.0);
        // For the first half the bystander knows what the cause does not. Then it goes its own way.
        let (rest, other) = (0.3 * (row as f64 / 150.0).sin(), (row as f64 / 900.0).cos());
        let bystander = if row < 2000 { rest } else { 2.0 * slow };
        format!("{cause:.4},{bystander:.4},{other:.4},{:.4}", cause + rest + 0.05 * dice.number())
    });
    let version = server.fit(json!({}), &log, json!({}));
    let warnings = version["warnings"].as_array().unwrap();
    let message = warnings.iter().find(|own| own["code"] == "unhelpful_columns").unwrap()["message"].as_str().unwrap();
    assert!(message.contains("`bystander`") && !message.contains("`cause`"), "{message}");
}

#[test]
fn rare_exact_values_of_a_mostly_empty_column_are_learned() {
    let server = Server::start();
    let table = csv("gain,noise,y", 8000, |_, dice| {
        let step = if dice.below(10) == 0 { 1 + dice.below(30) } else { 0 };
        format!("{},{:.3},{}", 100 * step, dice.number(), step % 2)
    });
    server.fit(json!({}), &table, json!({}));
    let is_right =
        |step: &usize| server.predict(json!({"gain": 100 * step, "noise": 0.1}))["label"] == ["0", "1"][step % 2];
    assert_eq!((0..=30).filter(is_right).count(), 31);
}
