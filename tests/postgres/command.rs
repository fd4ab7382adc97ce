//! The `resilience` command by URL.

use std::process::Command;

use resilience::Stop;

use crate::{Shop, call, connect, fresh};

fn resilience(words: &[&str]) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_resilience")).args(words).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn it_reads_decides_and_prunes_but_creates_no_journal() {
    let (url, shop) = (fresh("POSTGRES_POOLER_URL"), Shop::default());
    assert!(resilience(&["runs", &url]).unwrap_err().contains("there is none in the schema"));

    let runner = shop.runner(connect(&url).await);
    let run = runner.start().id("order-17").await.unwrap();
    let Err(Stop::Approval(asked)) = run.call("refund", r#"{"order":17}"#).await else { panic!() };
    assert!(resilience(&["approvals", &url]).unwrap().contains("order-17"));
    resilience(&["approve", &url, "order-17", &asked.step.to_string()]).unwrap();
    call(&run, "refund", 17).await;
    run.finish().await.unwrap();
    runner.journal().flush().await.unwrap();

    assert!(resilience(&["show", &url, "order-17"]).unwrap().contains("refund"));
    assert_eq!(resilience(&["prune", &url, "--older-than", "0s"]).unwrap(), "Deleted 1 run.\n");
    assert_eq!(shop.sorted(), [17]);
}
