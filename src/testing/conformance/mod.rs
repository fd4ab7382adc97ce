//! Checks that a store keeps its contract, and that a journal keeps its guarantees.

/// Fails the check unless the two are equal.
macro_rules! ensure_eq {
    ($found:expr, $expected:expr, $what:literal) => {
        match (&$found, &$expected) {
            (found, expected) if found == expected => {}
            (found, expected) => {
                let (found, expected) = (format!("{found:?}"), format!("{expected:?}"));
                return Err(
                    format!("{}: expected {expected:.300}, found {found:.300}", $what).into()
                );
            }
        }
    };
}

/// Runs each check with the same arguments, until one fails.
macro_rules! run {
    ($module:ident $arguments:tt: $($check:ident),+ $(,)?) => {
        $(judge(stringify!($check), Box::pin($module::$check $arguments)).await?;)+
    };
}

mod faults;
mod growth;
mod journals;
mod records;
mod recovery;
mod shop;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::Journal;
use crate::store::{self, Error, Store};

/// How long one check may take.
const LIMIT: Duration = Duration::from_secs(120);

type Checked = Result<(), Error>;

/// The check that a store or a journal failed, and how.
#[derive(Clone, PartialEq, Eq)]
pub struct Violation(String);

/// Checks a [`Store`] against its contract, under lost answers and expired leases, and then with
/// [`check_journal`].
///
/// Each call of `connect` has to give another connection to the same records. There must be none at
/// first, and some are left behind. Tokio's clock may be paused only if the store's is the same.
pub async fn check_store<S: Store>(connect: impl AsyncFn() -> S) -> Result<(), Violation> {
    let stores = [Arc::new(connect().await), Arc::new(connect().await)];
    run!(records(&stores):
        a_change_needs_the_expected_version,
        a_commit_is_whole_or_nothing,
        scans_follow_the_order_of_bytes,
        values_come_back_as_they_were,
        age_counts_from_the_last_change,
        of_two_commits_that_race_one_wins,
        a_read_sees_one_moment,
    );
    run!(faults(&connect):
        a_commit_without_an_answer_repeats_nothing,
        a_lease_is_renewed_then_expires_and_is_fenced,
    );
    let open =
        async || store::open(connect().await).await.map_err(|why| Violation(why.to_string()));
    check_journal([open().await?, open().await?]).await
}

/// Checks what runs count on: replay, leases, keys, doubts, approvals, rollbacks, events, spending,
/// pruning, listing, conversations and recovery. The two are the same empty journal, as two processes would have it.
pub async fn check_journal(journals: [Journal; 2]) -> Result<(), Violation> {
    run!(journals(&journals):
        a_resumed_run_repeats_nothing,
        one_task_drives_a_run_at_a_time,
        a_key_is_shared_within_its_scope,
        a_doubt_holds_a_repeat_back_until_it_is_settled,
        of_two_decisions_one_stands,
        a_rollback_undoes_the_last_write_first,
        events_are_numbered_and_shared,
        spending_adds_up,
        a_chat_keeps_its_messages,
        only_runs_that_nobody_needs_are_pruned,
    );
    run!(growth(&journals):
        runs_are_filtered_and_paged,
        messages_sent_at_once_form_one_conversation,
        a_long_run_sees_what_others_change,
    );
    run!(recovery(&journals): only_runs_that_are_left_or_approved_are_resumed, a_later_turn_takes_over);
    Ok(())
}

async fn judge(name: &str, check: impl Future<Output = Checked>) -> Result<(), Violation> {
    let checked = tokio::time::timeout(LIMIT, check).await;
    let checked = checked.unwrap_or_else(|_| Err("it did not end".into()));
    checked.map_err(|why| Violation(format!("the check `{name}` failed: {why}")))
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Violation {}
