//! A service can tell what the journal has refused from a journal that has failed.

use anyhow::Result;
use resilience::journal::ErrorKind::{Conflict, Invalid, NotFound};
use resilience::{Decision, Id, Journal, JournalError, Verdict, store};

use crate::Shop;
use crate::map::Map;

async fn journals(folder: &tempfile::TempDir) -> Result<Vec<Journal>> {
    let _file = folder.path().join("journal.db");
    Ok(vec![
        Journal::default(),
        store::open(Map::default()).await?,
        #[cfg(feature = "sqlite")]
        resilience::sqlite::open(_file).await?,
    ])
}

#[tokio::test(start_paused = true)]
async fn each_refusal_has_its_kind() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for journal in journals(&folder).await? {
        let agent = Shop::default().desk(&journal);
        agent.run("refund 1").id("r").await.unwrap_err();
        let call = journal.history("r").await?.approvals().remove(0);
        let mut stray = call.clone();
        stray.run = "other".to_owned();
        for (call, decision, kind) in [
            (&stray, Decision::Approve, Some(NotFound)),
            (&call, Decision::Edit("{}".to_owned()), Some(Invalid)),
            (&call, Decision::Expired, Some(Invalid)),
            (&call, Decision::Approve, None),
            (&call, Decision::Deny(String::new()), Some(Conflict)),
        ] {
            let error = journal.decide(call, decision).await.err();
            assert_eq!(error.as_ref().map(JournalError::kind), kind);
            assert_eq!(error, serde_json::from_str(&serde_json::to_string(&error)?)?);
        }
        let done = agent.resume("r").await?.report.standing[0].id;
        for (write, kind) in [(done, Conflict), (Id::random(), NotFound)] {
            let error = journal.settle(write, Verdict::<()>::DidNotHappen).await.unwrap_err();
            assert_eq!(error.kind(), kind);
        }
        assert_eq!(journal.history("other").await.unwrap_err().kind(), NotFound);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn events_are_checked_without_waiting_for_one() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for journal in journals(&folder).await? {
        let mut task = Shop::default().desk(&journal).run("hello").id("r");
        let mut own = task.events().checked().await?;
        tokio::spawn(task.into_future());
        let last = own.next().await.unwrap()?.number;

        let began = tokio::time::Instant::now();
        let mut rest = journal.events("r").after(last).checked().await?;
        assert!(began.elapsed().is_zero());
        for (run, after) in [("r", 999), ("r", u64::MAX), ("other", 0)] {
            let error = journal.events(run).after(after).checked().await.unwrap_err();
            assert_eq!(error.kind(), NotFound);
        }
        assert_eq!(rest.next().await.unwrap()?.number, last + 1);
    }
    Ok(())
}
