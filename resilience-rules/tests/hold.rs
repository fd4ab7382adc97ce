//! What a lost call holds back, which no method of a tool shows.

use resilience_rules::{Effect, Hold, Options};

#[test]
fn the_stated_hold_wins_then_the_stated_effect_then_the_name() {
    for (name, effect, hold, expected) in [
        ("send_email", Some(Effect::Write), Some(Hold::None), Hold::None),
        ("add", None, Some(Hold::Tool), Hold::Tool),
        ("get_order", Some(Effect::Write), None, Hold::Tool),
        ("send_email", Some(Effect::Idempotent), None, Hold::Call),
        ("send_email", None, None, Hold::Tool),
        ("edit_file", None, None, Hold::Call),
    ] {
        let options = Options { name: name.to_owned(), effect, hold, ..Options::default() };
        assert_eq!(options.hold(), expected, "{name}, {effect:?}, {hold:?}");
    }
}
