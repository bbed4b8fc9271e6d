//! The two whole examples under kills. The expected values are worked out here, in whole cents.

use sprag_testkit::Sprag;

use crate::{example, sprag};

/// Runs `check` after a job that was killed at each named point, and after one that was killed at random.
fn under_kills(prepare: impl Fn() -> Sprag, run: &[&str], check: impl Fn(&Sprag, &str)) {
    for (point, nth) in [
        ("written", 2),
        ("flushed", 3),
        ("committed", 3),
        ("sealed", 1),
        ("published", 1),
        ("step-done", 1),
        ("job-done", 1),
    ] {
        let sprag = prepare();
        assert!(sprag.crash_at(point, nth, run).killed, "{point}");
        sprag.run(run).exits(0);
        check(&sprag, point);
    }
    let sprag = prepare();
    assert!(sprag.run_through_kills(3, run) > 0);
    check(&sprag, "random kills");
}

fn number(sprag: &Sprag, query: &str) -> i64 {
    let database = rusqlite::Connection::open(sprag.folder().join("db")).unwrap();
    database.query_row(&format!("SELECT CAST(round(({query})) AS integer)"), [], |row| row.get(0)).unwrap()
}

fn money(cents: i64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

const LOAD: [&str; 4] = ["feed=feed", "db=sqlite:db", "archive=done", "rejects=bad"];

/// Each id has a policy and a claim; every tenth policy has an unknown product.
fn with_feed(ids: i64) -> Sprag {
    let sprag = sprag();
    let records = |id| {
        format!(
            "policy,{id},Zoë,{},,{}\nclaim,{id},,,{id},-{}\n",
            if id % 10 == 0 { "BOAT" } else { "AUTO" },
            money(id * 7),
            money(id)
        )
    };
    sprag.file(
        "in",
        "record_type,policy_id,holder,product,claim_id,amount\n".to_owned()
            + &(1..=ids).map(records).collect::<String>(),
    );
    sprag.run(&["run", &example("policy-feed/make-feed.yaml"), "input=in", "feed=feed"]).exits(0);
    sprag
}

#[test]
fn the_policy_feed_is_merged_once() {
    let job = example("policy-feed/load.yaml");
    under_kills(
        || with_feed(1500),
        &[&["run", &job], &LOAD[..]].concat(),
        |sprag, when| {
            let premiums: i64 = (1..=1500).filter(|id| id % 10 != 0).map(|id| id * 7).sum();
            assert_eq!(number(sprag, "SELECT sum(premium) * 100 FROM policy"), premiums, "{when}");
            assert_eq!(
                number(
                    sprag,
                    "SELECT count(*) FROM policy WHERE (holder, line_of_business, feed) = ('Zoë', 'motor', 17)"
                ),
                1350,
                "{when}"
            );
            assert_eq!(number(sprag, "SELECT sum(amount) * 100 FROM claim"), -(1..=1500).sum::<i64>(), "{when}");
            assert_eq!(sprag.read("bad").lines().count(), 150, "{when}");
            assert!(sprag.folder().join("done/feed").exists() && !sprag.folder().join("feed").exists(), "{when}");
        },
    );
}

#[test]
fn a_policy_feed_that_lost_a_record_is_not_merged() {
    let sprag = with_feed(3);
    let mut feed = std::fs::read(sprag.folder().join("feed")).unwrap();
    let (header, policy) = (usize::from(feed[1]), usize::from(feed[usize::from(feed[1]) + 1]));
    feed.drain(header..header + policy);
    sprag.file("feed", feed);
    let job = example("policy-feed/load.yaml");
    sprag.run(&[&["run", &job], &LOAD[..]].concat()).exits(1).says("totals.count is 5, trailer.record_count is 6");
    assert_eq!(number(&sprag, "SELECT count(*) FROM policy"), 0);
}

#[test]
fn interest_is_posted_once_and_matches_the_payment_file() {
    let balance = |id: i64| id * 1237;
    // A twelfth of 3.25%, rounded half up.
    let interest = |id: i64| (balance(id) * 325 + 60_000) / 120_000;
    let prepare = || {
        let sprag = sprag();
        let accounts: String = (1..=3000).map(|id| format!("{id},Holder,{},0.0325\n", money(balance(id)))).collect();
        sprag.file("in", format!("id,holder,balance,rate\n{accounts}"));
        sprag.run(&["run", &example("interest/setup.yaml"), "input=in", "db=sqlite:db"]).exits(0);
        sprag
    };
    let total: i64 = (1..=3000).map(interest).sum();
    let details: String = (1..=3000).map(|id| format!("D{id:010}{:24}{:011}\n", "Holder", interest(id))).collect();
    let run = ["run", &example("interest/interest.yaml"), "db=sqlite:db", "day=2026-01-31", "payments=out"];
    under_kills(prepare, &run, |sprag, when| {
        assert!(sprag.read("out") == format!("H2026013100003000\n{details}T00003000{total:015}\n"), "{when}");
        assert_eq!(
            number(sprag, "SELECT sum(balance) * 100 FROM account"),
            (1..=3000).map(balance).sum::<i64>() + total,
            "{when}"
        );
    });
}
