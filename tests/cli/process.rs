use std::fs;

use serde_json::json;

use crate::{Fixture, column};

const EVERY_COMMAND: [&[&str]; 10] = [
    &["runs"],
    &["show", "r1"],
    &["doubts"],
    &["settle", "abcdef", "did-not-happen"],
    &["approvals"],
    &["approve", "r1", "1"],
    &["deny", "r1", "1"],
    &["prune", "--older-than", "1d"],
    &["close", "r1"],
    &["stats"],
];

#[tokio::test]
async fn a_missing_file_is_not_created_and_another_is_not_touched() {
    let (mut fixture, folder) = (Fixture::new().await, tempfile::tempdir().unwrap());
    fixture.path = folder.path().join("typo.db");
    EVERY_COMMAND.iter().for_each(|words| fixture.fails(words, 1, "typo.db"));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    for content in ["", "Dear diary, this is no journal."] {
        fs::write(&fixture.path, content).unwrap();
        fixture.fails(&["runs"], 1, "typo.db");
        assert_eq!(fs::read_to_string(&fixture.path).unwrap(), content);
    }
}

#[tokio::test]
async fn an_empty_journal_is_no_error() {
    let fixture = Fixture::new().await;
    for command in ["runs", "doubts", "approvals"] {
        assert_eq!(fixture.json(&[command]), json!([]));
        assert!(fixture.text(&[command]).starts_with("No "));
    }
    assert_eq!(fixture.text(&["stats"]), "From 0 runs.\n");
    fixture.fails(&["show", "r1"], 1, "there is no run `r1`");
    fixture.fails(&["show", "r1", "--html", "--json"], 2, "cannot be used with");
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let fixture = Fixture::new().await;
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = fixture.command(&["runs"]).stdout(writer.try_clone().unwrap()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert_eq!(fixture.command(&["show", "r1"]).stderr(writer).status().unwrap().code(), Some(1));
}

#[tokio::test]
async fn runs_are_listed_and_filtered() {
    let fixture = Fixture::new().await;
    let runner = fixture.runner([]);
    runner.start().id("r1").scope("ada").await.unwrap().finish().await.unwrap();
    runner.start().id("r2").await.unwrap().rollback().await.unwrap();
    let generated = runner.start().await.unwrap().id().to_owned();

    let ids = |words: &[&str]| column(&fixture.json(words), "id");
    assert_eq!(ids(&["runs", "--since", "1h"]), json!(["r1", "r2", generated]));
    assert_eq!(ids(&["runs", "--since", "0s"]), json!([]));
    assert_eq!(ids(&["runs", "--scope", "ada"]), json!(["r1"]));
    for status in ["rolled-back", "rolled_back", "Rolled back"] {
        assert_eq!(ids(&["runs", "--status", status]), json!(["r2"]));
    }
    assert_eq!(ids(&["runs", "--status", "finished,running"]), json!(["r1", generated]));
    assert_eq!(ids(&["runs", "--after", "r1", "--limit", "1"]), json!(["r2"]));
    assert_eq!(ids(&["runs", "--older-than", "1h"]), json!([]));
    fixture.fails(&["runs", "--after", "r9"], 1, "no run");
    fixture.fails(&["runs", "--status", "done"], 2, "finished");
    assert_eq!(fixture.json(&["show", &generated[..6]])["run"]["id"], generated);
    assert!(fixture.text(&["runs"]).contains("rolled back"));
}
