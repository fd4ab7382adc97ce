//! What a tool's name gives away.

/// Words that write or execute, wherever they stand in a name.
const VERBS: &str = "
    accept acknowledge activate add adjust allocate amend append apply approve archive assign attach
    authorize ban bash bid book broadcast buy cancel charge checkout clear clone close cmd command
    commit configure confirm copy create deactivate debit decline decrement deduct delete deliver
    deploy deposit dequeue destroy detach disable disburse dismiss dispatch donate drop edit emit
    enable enqueue enrol enroll erase escalate eval exec execute expire flush fulfil fulfill grant
    import increment ingest insert install invite invoke kill launch lend merge migrate mint mkdir
    modify move mutate notify overwrite patch pay payout persist place post powershell provision
    prune publish purchase purge push put rebook reboot redeem redeploy refund register reimburse
    reject remit remove rename renew reopen reorder replace reply repost rerun reschedule resend
    reserve reset restart restock restore resubmit retweet revert revoke rm rollback rotate run save
    sell send sendmail set settle sh shell ship shutdown signup spawn spend sql ssh submit subscribe
    suspend sync terminate toggle topup transfer transmit trigger truncate unassign unblock undo
    unfollow uninstall unlink unlock unpublish unregister unset unsubscribe update upgrade upload
    upsert void wipe withdraw write";

/// Words that write in `email_customer`, but name a thing in `get_email`.
const VERBS_OR_NOUNS: &str = "
    alert backup bill block call capture change click comment complete credit dial downgrade draft
    email flag follow forward fund invoice issue like lock log mail make mark message mute new order
    payment pin print process promote queue record release remind resume scale schedule script share
    sign sms start stop store swap tag tip trade tweet vote wire";

const READING_VERBS: &str = "
    browse check classify count describe download estimate explain fetch find get has inspect is
    list load look lookup parse preview query read retrieve search show summarise summarize track
    validate view";

/// Whether OpenAI, Anthropic and Gemini all accept this name.
pub(crate) fn is_portable(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'))
}

/// The first word of `name` that writes or executes.
pub(crate) fn writing_word(name: &str) -> Option<&str> {
    let words = words(name);
    let reads = words.iter().any(|word| lists(READING_VERBS, word))
        && !words.iter().any(|word| lists("and or then", word));
    words.into_iter().find(|word| lists(VERBS, word) || !reads && lists(VERBS_OR_NOUNS, word))
}

fn lists(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Splits snake, kebab and camel case: `runSQLQuery_v2` is `run`, `SQL`, `Query` and `v`.
fn words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for part in name.split(|letter: char| !letter.is_ascii_alphabetic()) {
        let letters = part.as_bytes();
        let lower = |at: usize| letters.get(at).is_some_and(u8::is_ascii_lowercase);
        let mut start = 0;
        for at in 1..=letters.len() {
            if at == letters.len() || !lower(at) && (lower(at - 1) || lower(at + 1)) {
                words.push(&part[start..at]);
                start = at;
            }
        }
    }
    words
}
