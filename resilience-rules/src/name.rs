//! What a tool's name gives away.

/// Words that write or execute, wherever they stand in a name.
const VERBS: &str = "
    abort accept acknowledge activate add adjust allocate amend append apply approve archive assign
    attach authorise authorize ban bash bid book broadcast buy cancel charge checkin checkout chmod
    clear clone close cmd command commit configure confirm copy cp create deactivate debit decline
    decrease decrement deduct del delete deliver deploy deposit dequeue destroy detach disable
    disburse dismiss dispatch dm donate drop edit emit enable enqueue enrol enroll erase escalate
    eval evict exec execute expire finalise finalize flush fulfil fulfill grant import increase
    increment ingest insert install invite invoke kick kill launch lend merge migrate mint mkdir
    modify move mutate mv notify overwrite patch pause pay payout persist place post powershell
    provision prune publish purchase purge push put raise reassign rebook reboot recharge recreate
    redeem redeploy refund register reimburse reject remit remove rename renew reopen reorder repay
    replace reply repost rerun reschedule resend reserve reset respond restart restock restore
    resubmit retweet revert revoke rm rmdir rollback rotate run save sell send sendmail set settle
    sh shell ship shutdown signup spawn spend sql ssh submit subscribe sudo suspend sync terminate
    toggle topup transfer transmit trash trigger truncate unarchive unassign unban unblock undo
    unfollow uninstall unlink unlock unpublish unregister unset unsubscribe update upgrade upload
    upsert void wipe withdraw write";

/// Words that write in `email_customer`, but name a thing in `get_email`.
const VERBS_OR_NOUNS: &str = "
    alert backup bill block call capture change click comment complete credit dial downgrade draft
    duplicate email file flag follow forward fund invoice issue join leave like lock log mail make
    mark message mute new open order payment pin print process promote python queue record release
    remind resolve resume reverse scale schedule script share sign sms start stop store swap tag
    terminal tip trade tweet vote wire";

/// Words that write only in the likes of `check_out` and `top_up`.
const PHRASAL_VERBS: &str =
    "back cash check clean clock hang opt power roll shut spin switch take tear top turn";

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
    if let [verb, particle, ..] = words[..]
        && lists(PHRASAL_VERBS, verb)
        && lists("back down in off on out up", particle)
    {
        return Some(verb);
    }
    // In `mark_as_read` and `email_list` the reading word is not what the tool does.
    let is_lookup = words.first().is_some_and(|word| lists(READING_VERBS, word))
        || words.last().is_some_and(|word| lists("lookup search query", word));
    let reads = is_lookup && !words.iter().any(|word| lists("and or then", word));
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
