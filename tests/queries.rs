//! Standing queries against recomputation, through the real service.

mod fleet;
mod naive;
mod stateful;

use serde_json::{Value, json};

use crate::support::{Changes, Folder, Server, free_hosts};
use fleet::{Extent, Fleet};
use naive::{BANDWIDTH, compare, number};

/// Every kind that depends on the windows alone, in every scope.
fn queries() -> Vec<Value> {
    let at = Vec::from_iter((0..24).map(|step| 6.1 + 0.77 * f64::from(step)));
    let fits = [
        json!({"kind": "density", "at": at}),
        json!({"kind": "density", "grid": 20}),
        json!({"kind": "density", "at": at, "bandwidth": "scott"}),
        json!({"kind": "density", "at": at, "kernel": "epanechnikov", "bandwidth": 1.5}),
        json!({"kind": "probability", "low": 10.2, "high": 20.9}),
        json!({"kind": "quantiles", "levels": [0.05, 0.5, 0.99]}),
        json!({"kind": "mixture", "components": 2}),
    ];
    let rankings = [json!({"kind": "anomalies", "limit": 3}), json!({"kind": "outliers", "limit": 3})];
    let scopes =
        [("pool", json!(true)), ("group_by", json!("site")), ("pool", json!(false)), ("key", json!("k3"))];
    let scoped = |(query, count): (&Value, usize)| {
        Vec::from_iter(scopes[..count].iter().map(|(field, value)| {
            let mut query = query.clone();
            query[field] = value.clone();
            query
        }))
    };
    fits.iter()
        .map(|query| (query, 4))
        .chain(rankings.iter().map(|query| (query, 2)))
        .flat_map(scoped)
        .collect()
}

fn job(fleet: &Fleet) -> String {
    format!("density --bandwidth {BANDWIDTH} {}", fleet.job())
}

/// Posts records and adds and removes queries, each at any of the servers, and checks every answer after each post.
fn churn(servers: &[Server], fleet: &mut Fleet, rounds: usize) {
    let queries = queries();
    let mut standing = Vec::from_iter(queries.iter().map(|_| None::<(String, usize, Changes)>));
    let mut compared = vec![0; queries.len()];
    for round in 0..rounds {
        for (query, standing) in queries.iter().zip(&mut standing) {
            let [one, other] = [(); 2].map(|()| fleet.below(servers.len()));
            match standing.take_if(|_| fleet.below(8) == 0) {
                Some((id, _, mut changes)) => {
                    servers[one].remove(&id);
                    assert_eq!(
                        std::iter::repeat_with(|| changes.step()).find_map(Result::err).unwrap(),
                        "removed"
                    );
                    assert_eq!(servers[other].get(&format!("/v1/queries/{id}")).status, 404);
                }
                None if standing.is_none() && fleet.below(2) == 0 => {
                    let id = servers[one].add(query);
                    *standing = Some((id.clone(), other, servers[other].follow(&id)));
                }
                None => {}
            }
        }
        let (server, records) = (fleet.below(servers.len()), [150, 1, 20, 60][round % 4]);
        servers[server].post(&fleet.post(records));
        for ((query, standing), compared) in queries.iter().zip(&mut standing).zip(&mut compared) {
            let Some((id, server, changes)) = standing else { continue };
            let answer = servers[*server].answer(id);
            *compared += compare(query, answer["rows"].as_array().unwrap(), fleet);
            changes.assert_sum_to(&answer);
        }
    }
    assert!(!compared.contains(&0), "{compared:?}");
}

#[test]
fn answers_follow_inserts_expiries_corrections_and_query_changes() {
    for (seed, extent, workers) in [(1, Extent::Records(40), 1), (2, Extent::Seconds(90), 3)] {
        let (mut fleet, folder) = (Fleet::new(seed, extent), Folder::new());
        churn(&[folder.serve(&format!("{} --workers {workers}", job(&fleet)))], &mut fleet, 24);
    }
}

#[test]
fn a_cluster_answers_alike_at_every_process() {
    let (mut fleet, folder, hosts) = (Fleet::new(3, Extent::Records(40)), Folder::new(), free_hosts(2));
    let start = |process| {
        folder.start(&format!("{} --hosts {hosts} --process {process} --serve 0 --workers 2", job(&fleet)))
    };
    let servers = [0, 1].map(start).map(Server::of).map(Server::ready);
    // Until the first record, a query is known only where it was made.
    servers[1].post(&fleet.post(5));
    churn(&servers, &mut fleet, 20);
}

#[test]
fn queries_survive_a_kill_and_another_number_of_workers() {
    let (mut fleet, folder) = (Fleet::new(4, Extent::Records(40)), Folder::new());
    let start = |fleet: &Fleet, more: &str| folder.serve(&format!("{} --state state {more}", job(fleet)));
    let mut server = start(&fleet, "");
    let mut standing = Vec::from_iter(queries().into_iter().map(|query| (server.add(&query), query)));
    for more in ["--workers 2 --checkpoint-every 5ms", "--workers 3", ""] {
        (0..3).for_each(|_| _ = server.post(&fleet.post(100)));
        let (gone, _) = standing.swap_remove(0);
        server.remove(&gone);
        server.process.kill();
        server = start(&fleet, more);
        assert_eq!(server.get(&format!("/v1/queries/{gone}")).status, 404);
        assert_eq!(server.get("/v1/queries").json(200)["queries"].as_array().unwrap().len(), standing.len());
        let compared: usize =
            standing.iter().map(|(id, query)| compare(query, &server.rows(id), &fleet)).sum();
        assert!(compared > 500, "{compared}");
    }
}

#[test]
fn every_revision_is_of_one_epoch() {
    let folder = Folder::new();
    let server = folder.serve("density --key key --value x --window 1 --bandwidth 1 --workers 3");
    let post = |level: usize| {
        server.post(&(0..30).fold("key,x\n".to_owned(), |text, key| text + &format!("k{key},{level}\n")))
    };
    post(0);
    let id = server.add(&json!({"kind": "quantiles", "levels": [0.5]}));
    std::thread::scope(|scope| {
        let posting = scope.spawn(|| (1..=150).for_each(|level| _ = post(level)));
        while !posting.is_finished() {
            let rows = server.rows(&id);
            assert_eq!(rows.len(), 30);
            assert!(rows.iter().all(|row| row["quantile"] == rows[0]["quantile"]), "{rows:?}");
        }
    });
    assert_eq!(number(&server.rows(&id)[29]["quantile"]), 150.0);
}

#[test]
fn a_pool_follows_data_whose_scale_changes() {
    let folder = Folder::new();
    let server = folder.serve("density --key key --value x,y --window 50");
    let mut noise = crate::support::Noise::new(5);
    let id = server.add(&json!({"kind": "density", "pool": true, "grid": 6}));
    for (offset, scale) in [(0.0, 1.0), (1e6, 1e-3), (0.0, 1e-9), (-5.0, 1e12)] {
        let mut text = "key,x,y\n".to_owned();
        for key in (0..4).cycle().take(200) {
            let x = noise.normal();
            text += &format!("k{key},{:?},{:?}\n", offset + scale * x, 3.0 * (x + noise.normal()));
        }
        server.post(&text);
        let rows = server.rows(&id);
        let points = rows
            .iter()
            .fold("x,y\n".to_owned(), |text, row| text + &format!("{},{}\n", row["at"][0], row["at"][1]));
        let exact = Folder::new()
            .with("all.csv", text)
            .with("at.csv", points)
            .run("density all.csv --key none --time none --value x,y --at at.csv");
        let exact = Vec::from_iter(exact.numbers("log_density").into_iter().map(f64::exp));
        let tail = 1e-3 * exact.iter().copied().fold(0.0, f64::max);
        assert_eq!(rows.len(), 36);
        for (row, exact) in rows.iter().zip(exact) {
            assert!(
                (number(&row["density"]) - exact).abs() <= 1e-3 * exact.max(tail),
                "{row} is not {exact}"
            );
        }
    }
}

#[test]
fn a_query_that_cannot_stand_is_refused_by_its_field() {
    let folder = Folder::new();
    let server = folder.serve("density --key key --value x");
    let early = server.add(&json!({"kind": "density", "at": [1], "value": "y"}));
    server.post("key,x\na,1\n");
    server.get(&format!("/v1/queries/{early}")).refuses(409, "value: \"y\" is not among x");
    for (query, why) in [
        (json!({"kind": "median"}), "unknown variant `median`"),
        (json!({"kind": "density", "at": [1], "colour": 1}), "unknown field `colour`"),
        (json!({"kind": "density"}), "either at or grid"),
        (json!({"kind": "density", "at": [[1, 2]]}), "at: it must be a list of points"),
        (json!({"kind": "density", "grid": 100_000, "key": "a"}), "grid"),
        (json!({"kind": "density", "at": vec![1; 300]}), "at: ask for 1 to 256 rows"),
        (json!({"kind": "density", "at": [1], "bandwidth": -1}), "bandwidth"),
        (json!({"kind": "density", "at": [1], "group_by": "site"}), "--tag"),
        (json!({"kind": "quantiles", "levels": [1.5]}), "levels"),
        (json!({"kind": "probability", "low": 2, "high": 1}), "low: it is above high"),
        (json!({"kind": "forecast"}), "it needs a forecast operator"),
    ] {
        server.send("POST", "/v1/queries", &[], query.to_string()).refuses(400, why);
    }
    server.remove(&early);
    assert_eq!(server.get("/v1/queries").json(200), json!({"queries": []}));
}

#[test]
fn a_weighted_pool_of_one_key_is_that_key() {
    let folder = Folder::new();
    let server = folder.serve("density --key key --value x --weight w");
    server.post("key,x,w\né,0,1\né,1,1\né,2,0.3\né,9,0\né,5,10\n");
    let density = |scope: &str, value: Value| {
        number(&server.rows(&server.add(&json!({"kind": "density", "at": [5], scope: value})))[0]["density"])
    };
    assert!((density("pool", json!(true)) / density("key", json!(" e\u{301}")) - 1.0).abs() < 1e-3);
}

#[test]
fn a_pooled_mixture_resolves_components_far_narrower_than_the_pool() {
    let folder = Folder::new();
    let server = folder.serve("density --key key --value x --window 4000 --tolerance 0.1");
    let mut noise = crate::support::Noise::new(6);
    let id = server.add(&json!({"kind": "mixture", "pool": true, "components": 3}));
    for (records, tolerance) in [(600, 0.3), (9000, 0.1)] {
        let rows = [0.0, 6.0, 1000.0]
            .into_iter()
            .cycle()
            .take(records)
            .map(|mean| format!("k{},{}\n", mean as u32 % 7, mean + noise.normal()));
        server.post(&format!("key,x\n{}", String::from_iter(rows)));
        let rows = server.rows(&id);
        assert_eq!(rows.len(), 3);
        for (row, mean) in rows.iter().zip([0.0, 6.0, 1000.0]) {
            assert!(
                (number(&row["mean_x"]) - mean).abs() < tolerance
                    && (number(&row["variance_x"]) - 1.0).abs() < tolerance,
                "{rows:?}"
            );
        }
    }
}
