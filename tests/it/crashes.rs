//! Kills the server at random under every kind of write, and checks that all it acknowledged is there, once and whole.
//! `LEARND_KILLS=500` makes a long run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};

use crate::server::{Client, Server, eventually};
use crate::tables::{Dice, csv};

/// A batch's rows all carry its number, which is part of their key.
fn batch(number: usize) -> String {
    let rows = [1, 1, 3, 40, 700, 9000][number % 6];
    csv("batch,row,note,x,y", rows, |row, dice| {
        format!("{number},{row},{number:0130},{},{}", dice.number(), dice.below(2))
    })
}

#[derive(Default)]
struct Ledger {
    next: usize,
    stored: BTreeSet<usize>,
    /// Batches whose upload or erasure was cut off.
    uncertain: BTreeSet<usize>,
}

fn succeeds(client: &Client, method: &str, path: &str, body: &str) -> Option<Value> {
    let reply = client.try_send(method, path, body.as_bytes()).ok()?;
    assert!(reply.status < 300, "{method} {path}: {}", reply.text());
    serde_json::from_slice(&reply.bytes).ok().or(Some(Value::Null))
}

impl Ledger {
    /// Uploads, and erases the oldest batch when there are enough, until the server dies.
    fn write(&mut self, client: &Client, model: &str, has_ids: bool) {
        loop {
            let erased = self.stored.first().copied().filter(|_| self.stored.len() > 8);
            let (numbers, outcome) = match erased {
                Some(number) if has_ids => {
                    (vec![number], succeeds(client, "DELETE", &format!("{model}/samples?batch={number}"), ""))
                }
                Some(_) => {
                    (self.stored.iter().copied().collect(), succeeds(client, "DELETE", &format!("{model}/samples"), ""))
                }
                None => {
                    self.next += 1;
                    (vec![self.next], succeeds(client, "POST", &format!("{model}/samples/csv"), &batch(self.next)))
                }
            };
            self.stored.retain(|number| !numbers.contains(number));
            if outcome.is_none() {
                return self.uncertain.extend(numbers);
            }
            self.stored.extend(numbers.into_iter().filter(|_| erased.is_none()));
        }
    }

    fn check(&mut self, client: &Client, model: &str) {
        let (export, mut found) =
            (client.get(&format!("{model}/samples/csv")).text(), BTreeMap::<usize, Vec<&str>>::new());
        export
            .lines()
            .skip(1)
            .for_each(|line| found.entry(line.split(',').next().unwrap().parse().unwrap()).or_default().push(line));
        assert_eq!(client.get(model).ok()["sample_count"], export.lines().count() - 1);
        self.stored.extend(std::mem::take(&mut self.uncertain).into_iter().filter(|number| found.contains_key(number)));
        assert!(found.keys().eq(&self.stored), "{model}: {:?}, not {:?}", found.keys(), self.stored);
        assert!(
            found.iter().all(|(&number, lines)| batch(number).lines().skip(1).eq(lines.iter().copied())),
            "{model}"
        );
    }
}

#[test]
fn random_kills_lose_nothing_that_was_acknowledged() {
    let kills: usize = std::env::var("LEARND_KILLS").map_or(12, |count| count.parse().unwrap());
    let (mut server, twin, mut dice) = (Server::start(), Server::start(), Dice::new(0));
    let ids = json!({"batch": {"type": "id"}, "row": {"type": "id"}});
    for definition in [json!({"name": "plain"}), json!({"name": "keyed", "columns": ids}), json!({"name": "trained"})] {
        server.post("/v1/models", json!({"name": definition["name"], "targets": ["y"], "columns": definition["columns"].as_object().cloned().unwrap_or_default()})).expect(201);
    }
    server.send("POST", "/v1/models/trained/samples/csv", batch(4)).ok();
    [&server, &twin].iter().for_each(|own| own.create(json!({"online": true, "retention": {"max_samples": 300}})));
    let (mut ledgers, mut versions, mut lessons) = ([Ledger::default(), Ledger::default()], BTreeSet::new(), 0);
    let lesson = |number: usize| csv("x,y", 1 + number % 50, |_, dice| format!("{},{}", dice.number(), dice.below(2)));
    let models = [("/v1/models/plain", false), ("/v1/models/keyed", true)];
    for _ in 0..kills {
        let (client, first) = (&server.client.clone(), lessons);
        std::thread::scope(|scope| {
            for (ledger, (model, has_ids)) in ledgers.iter_mut().zip(models) {
                scope.spawn(move || ledger.write(client, model, has_ids));
            }
            scope.spawn(|| {
                while succeeds(
                    &client.header("Idempotency-Key", &lessons.to_string()),
                    "POST",
                    "M/samples/csv",
                    &lesson(lessons),
                )
                .is_some()
                {
                    lessons += 1;
                }
            });
            scope.spawn(|| {
                while let Some(job) =
                    succeeds(client, "POST", "/v1/models/trained/jobs?wait=60", r#"{"epochs":1,"mlp":{"hidden":[4]}}"#)
                {
                    versions.extend(job["version"].as_u64());
                }
            });
            std::thread::sleep(Duration::from_millis(dice.below(400) as u64));
            server.kill();
        });
        server.restart();
        ledgers.iter_mut().zip(models).for_each(|(ledger, (model, _))| ledger.check(&server, model));
        server.header("Idempotency-Key", &lessons.to_string()).upload(&lesson(lessons));
        lessons += 1;
        twin.upload(&(first..lessons).fold("x,y\n".to_owned(), |all, number| all + &lesson(number)[4..]));
        assert_eq!(server.answers("x,y\n0.5,\n-0.2,\n"), twin.answers("x,y\n0.5,\n-0.2,\n"));
    }
    eventually(|| {
        ["queued", "running"]
            .iter()
            .all(|status| server.get(&format!("/v1/jobs?status={status}")).ok()["jobs"] == json!([]))
    });
    let mut jobs = BTreeSet::new();
    for version in versions {
        assert!(jobs.insert(server.get(&format!("/v1/models/trained/versions/{version}")).ok()["job"].to_string()));
        server.post("/v1/models/trained/predict", json!({"version": version, "rows": [{"x": 0}]})).ok();
    }
    println!(
        "{kills} kills, {} batches, {lessons} lessons, {} versions",
        ledgers[0].next + ledgers[1].next,
        jobs.len()
    );
    assert!(!jobs.is_empty() && ledgers.iter().all(|ledger| ledger.next > kills));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_refuses_writes_loses_nothing_and_keeps_predicting() {
    use rustix::process::{Resource, Rlimit, prlimit};
    let server = Server::on_sqlite(&[]);
    server.fit(json!({}), &batch(4), json!({"epochs": 1}));
    let (before, limit) = (server.answers(&batch(3)), |current| {
        prlimit(Some(server.id()), Resource::Fsize, Rlimit { current, maximum: None }).unwrap()
    });
    limit(Some(1 << 20));
    let large = csv("x,note,y", 40_000, |row, dice| format!("{},{row:090},1", dice.number()));
    server.send("POST", "M/samples/csv", &large).refused(507, "disk_full", "stored nothing");
    assert_eq!((server.sample_count(), server.answers(&batch(3))), (700, before));
    assert_eq!(server.delete("M/samples").ok()["deleted"], 700);
    limit(None);
    assert_eq!(server.upload(&large)["sample_count"], 40_000);
}
