//! What a tool's name gives away.
//!
//! A name reads only if the words in its verbs' places are known to. So a word that is missing
//! from `READING_VERBS`, `SERVICES` or `SEARCHED` makes a tool a write, which is the safe mistake.

/// Without `check`, `load`, `query` and `download`, which often change something.
const READING_VERBS: &str = "
    describe fetch find get inspect list lookup read retrieve search show view";

/// Words that may stand before the verb, as in `github_get_issue`, and are no verb themselves.
const SERVICES: &str = "
    airbnb airtable api arxiv asana aws azure bing brave calendar confluence crm database db discord
    docs duckduckgo figma fs gcp gdrive github gitlab gmail google hubspot internet jira kubernetes
    linear maps mcp notion reddit salesforce sentry shopify slack spotify stripe tavily trello
    weather web wiki wikipedia youtube zendesk";

/// Words that may stand before a final `search` or `lookup`. `save` and `persist` may not.
const SEARCHED: &str = "
    account address article book catalog city code company contact customer dictionary dns doc
    document domain email employee event faq file flight hotel hybrid image inventory invoice ip
    issue job kb keyword knowledge movie news order package paper patient people place price product
    recipe restaurant semantic similarity sku stock symbol text ticket user vector video word";

/// Words that are no harmless object of a reading verb: a second verb (`find_replace`), something
/// that is used up or granted (`get_next_id`), or a statement that the model writes (`read_query`).
const NOT_OBJECTS: &str = "
    acquire add append apply clear consume dequeue drop edit exec execute increment insert modify
    move pop purge push put rebuild refresh reindex rename replace reset save set sync update upsert
    write
    approval fresh lease lock new next sale unique
    query sql";

/// Words that send, pay, create or delete, and are seldom nouns.
const ACTING_VERBS: &str = "
    buy cancel create delete destroy publish remove reserve send submit withdraw";

/// Words that do so in `refund_order`, but name a thing in `order_refund` and `refund_status`.
const ACTING_VERBS_OR_NOUNS: &str = "
    book charge deposit email pay place post purchase refund transfer";

/// Last words that make a noun of the word before them.
const REPORTS: &str = "count details history info policy status summary";

/// Whether OpenAI, Anthropic and Gemini all accept this name.
pub(crate) fn is_portable(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'))
}

/// Whether everything that `name` says it does is to read.
pub(crate) fn clearly_reads(name: &str) -> bool {
    clauses(&words(name)).all(|clause| match clause {
        [verb, objects @ ..] if lists(READING_VERBS, verb) => {
            !objects.iter().any(|word| lists(NOT_OBJECTS, word) || lists(ACTING_VERBS, word))
        }
        [thing, verb] if lists("lookup search", verb) => {
            lists(SEARCHED, thing)
                || thing.strip_suffix('s').is_some_and(|one| lists(SEARCHED, one))
        }
        _ => false,
    })
}

/// The verb by which `name` clearly sends, pays, creates or deletes.
pub(crate) fn acting_verb(name: &str) -> Option<&str> {
    clauses(&words(name)).find_map(|clause| match *clause {
        [first, ref rest @ ..] if lists(ACTING_VERBS_OR_NOUNS, first) && !follows_a_noun(rest) => {
            Some(first)
        }
        // What follows a reading verb is its object, as in `get_send_quota`.
        _ => (clause.iter().copied())
            .take_while(|word| !lists(READING_VERBS, word))
            .find(|word| lists(ACTING_VERBS, word)),
    })
}

/// Whether these words make a noun of the one before them, as in `book_search` and `refund_status`.
fn follows_a_noun(words: &[&str]) -> bool {
    words.first().is_some_and(|word| lists(READING_VERBS, word))
        || words.last().is_some_and(|word| lists(REPORTS, word))
}

/// Each thing that a name does, without its service: `db_get_or_create` is `get` and `create`.
fn clauses<'a, 'name>(words: &'a [&'name str]) -> impl Iterator<Item = &'a [&'name str]> {
    let services = words.iter().take_while(|word| lists(SERVICES, word)).count();
    words[services..].split(|word| lists("and else or then", word))
}

fn lists(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Splits snake, kebab and camel case: `runSQLQuery_v2` is `run`, `SQL`, `Query` and `v`.
pub fn words(name: &str) -> Vec<&str> {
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
