//! The contract of a store, call by call.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::sleep;

use super::Checked;
use crate::store::{Change, Error, Record, Scan, Store};

const ROUNDS: i64 = 50;

fn change(key: &str, expected: Option<i64>, value: Option<&str>) -> Change {
    Change { key: format!("check/{key}"), expected, value: value.map(str::to_owned) }
}

fn scan(first: &str, last: &str, limit: u32) -> Scan {
    Scan { first: format!("check/{first}"), last: format!("check/{last}"), limit }
}

async fn get(store: &impl Store, key: &str) -> Result<Option<Record>, Error> {
    Ok(store.read(&[scan(key, key, 1)]).await?.into_iter().flatten().next())
}

async fn version(store: &impl Store, key: &str) -> Result<Option<i64>, Error> {
    Ok(get(store, key).await?.map(|record| record.version))
}

pub(super) async fn a_change_needs_the_expected_version([a, b]: &[Arc<impl Store>; 2]) -> Checked {
    const LARGE: i64 = i64::MAX - 2;
    for (new, expected, value, is_made, then) in [
        (1, Some(7), Some("x"), false, None),
        (2, Some(7), None, false, None),
        (LARGE, None, Some("x"), true, Some(LARGE)),
        (4, None, Some("y"), false, Some(LARGE)),
        (5, Some(LARGE - 1), Some("y"), false, Some(LARGE)),
        (6, Some(LARGE), Some("x"), true, Some(6)),
        (7, Some(LARGE), None, false, Some(6)),
        (8, Some(6), None, true, None),
        (9, None, Some("z"), true, Some(9)),
    ] {
        let change = [change("one", expected, value)];
        let found = (a.commit(new, &change).await?, version(&**b, "one").await?);
        ensure_eq!(
            (&change, found),
            (&change, (is_made, then)),
            "the answer and the version after"
        );
    }
    Ok(())
}

pub(super) async fn a_commit_is_whole_or_nothing([a, b]: &[Arc<impl Store>; 2]) -> Checked {
    let many = |expected, value| {
        Vec::from_iter(
            (0..2000).map(|number| change(&format!("many/{number:04}"), expected, value)),
        )
    };
    let count =
        async || Ok::<_, Error>(b.read(&[scan("many/", "many/~", u32::MAX)]).await?.concat().len());
    for (version, mut changes, before, after) in
        [(1, many(None, Some("x")), 0, 2000), (2, many(Some(1), None), 2000, 0)]
    {
        changes.push(change("many/last", Some(3), Some("x")));
        let refused = (a.commit(version, &changes).await?, count().await?);
        ensure_eq!(
            refused,
            (false, before),
            "a commit whose last change is refused, and the records"
        );
        let made = (a.commit(version, &changes[..2000]).await?, count().await?);
        ensure_eq!(made, (true, after), "a large commit, and the records");
    }
    Ok(())
}

pub(super) async fn scans_follow_the_order_of_bytes([a, b]: &[Arc<impl Store>; 2]) -> Checked {
    let keys =
        ["s/", "s/%", "s/0", "s/B", "s/_", "s/a", "s/a ", "s/a/z", "s/a0", "s/b", "s/~", "s0"];
    a.commit(1, &keys.map(|key| change(key, None, Some("x")))).await?;
    let scans = [
        (scan("s/a", "s/b", 100), &keys[5..10]),
        (scan("s/c", "s/d", 100), &[]),
        (scan("s/", "s/~", u32::MAX), &keys[..11]),
        (scan("s/1", "s0", 3), &keys[3..6]),
        (scan("s/a", "s/a", 1), &keys[5..6]),
    ];
    let found = b.read(&scans.clone().map(|(scan, _)| scan)).await?;
    ensure_eq!(found.len(), scans.len(), "the number of answers");
    for (records, (scan, keys)) in found.iter().zip(scans) {
        let found = records.iter().map(|record| record.key.trim_start_matches("check/"));
        ensure_eq!((&scan, Vec::from_iter(found)), (&scan, keys.to_vec()), "the keys of a scan");
    }
    Ok(())
}

pub(super) async fn values_come_back_as_they_were([a, b]: &[Arc<impl Store>; 2]) -> Checked {
    let large = "é🙂".repeat(400_000);
    let values =
        [r#"{"b": 1.0,  "a":"\u0000"} "#, r"it's \' \\ $$ $1 ? %s -- ;", "\n\t\r", "NULL", &large];
    for (number, value) in values.into_iter().enumerate() {
        let key = format!("value/{number}");
        a.commit(1, &[change(&key, None, Some(value))]).await?;
        ensure_eq!(
            get(&**b, &key).await?.map(|record| record.value).as_deref(),
            Some(value),
            "a value"
        );
    }
    Ok(())
}

pub(super) async fn age_counts_from_the_last_change([a, b]: &[Arc<impl Store>; 2]) -> Checked {
    let pause = Duration::from_millis(300);
    a.commit(1, &["new", "old"].map(|key| change(key, None, Some("x")))).await?;
    sleep(pause).await;
    a.commit(2, &[change("new", Some(1), Some("x"))]).await?;
    let found = b.read(&[scan("new", "new", 1), scan("old", "old", 1)]).await?.concat();
    match &found[..] {
        [new, old] if old.age >= new.age + pause / 2 && old.age < pause * 200 => Ok(()),
        _ => Err(format!("the second was written {pause:?} before the first: {found:?}").into()),
    }
}

pub(super) async fn of_two_commits_that_race_one_wins(stores: &[Arc<impl Store>; 2]) -> Checked {
    for round in 0..ROUNDS {
        let key = format!("race/{}", round / 2);
        let expected = version(&*stores[0], &key).await?;
        let mut commits = JoinSet::new();
        for (store, new) in stores.iter().cloned().zip(2 * round + 1..) {
            let change = [change(&key, expected, Some("x"))];
            commits.spawn(async move {
                Ok::<_, Error>(store.commit(new, &change).await?.then_some(new))
            });
        }
        let ends: Result<Vec<_>, _> = commits.join_all().await.into_iter().collect();
        let winners = Vec::from_iter(ends?.into_iter().flatten());
        ensure_eq!(winners, Vec::from_iter(version(&*stores[1], &key).await?), "the winners");
    }
    Ok(())
}

pub(super) async fn a_read_sees_one_moment([a, b]: &[Arc<impl Store>; 2]) -> Checked {
    let (writer, mut writing) = (Arc::clone(a), JoinSet::new());
    writing.spawn(async move {
        for version in 1..=ROUNDS {
            let expected = (version > 1).then_some(version - 1);
            let changes = ["pair/a", "pair/b"].map(|key| change(key, expected, Some("x")));
            writer.commit(version, &changes).await?;
            tokio::task::yield_now().await;
        }
        Checked::Ok(())
    });
    let scans = Vec::from_iter(["pair/a", "pair/b"].repeat(8).iter().map(|key| scan(key, key, 1)));
    for _ in 0..ROUNDS {
        let found = b.read(&scans).await?;
        let mut versions =
            Vec::from_iter(found.iter().map(|all| all.first().map(|one| one.version)));
        versions.dedup();
        ensure_eq!(versions.len(), 1, "the versions of records that change together");
        tokio::task::yield_now().await;
    }
    writing.join_all().await.into_iter().collect()
}
