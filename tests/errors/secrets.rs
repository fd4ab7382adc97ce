//! Registered secrets. The registry is shared by the process, so each test uses values of its own.

use std::borrow::Cow;

use resilience::{Signal, ToolError, register_secret, scrub_secrets};
use serde_json::{Value, json};

use crate::{every_text, random_text};

#[test]
fn escaped_forms_are_scrubbed() {
    register_secret("Zq9/\"é <&w+\\K4\n");
    for form in [
        r#"Zq9/"é <&w+\K4"#,
        r#"Zq9/\"é <&w+\\K4"#,
        r#"Zq9/\\\"é <&w+\\\\K4"#,
        r#"Zq9\/\"\u00e9 <&w+\\K4"#,
        r#"Zq9/\"é \u003c\u0026w+\\K4"#,
        r"Zq9/&quot;é &lt;&amp;w+\K4",
        "Zq9%2F%22%C3%A9%20%3C%26w%2B%5CK4",
        "Zq9%2f%22%c3%a9%20%3c%26w%2b%5cK4",
        "Zq9%2F%22%C3%A9+%3C%26w%2B%5CK4",
    ] {
        assert_eq!(scrub_secrets(&format!("a {form} b")), "a [redacted] b", "{form}");
    }
}

#[test]
fn base64_is_scrubbed_at_every_alignment() {
    register_secret("open-sesame-42");
    // Of the secret alone, and after `ann:` and `anna:`.
    assert_eq!(scrub_secrets("b3Blbi1zZXNhbWUtNDI="), "[redacted]");
    assert_eq!(scrub_secrets("YW5uOm9wZW4tc2VzYW1lLTQy"), "YW5uOm[redacted]");
    assert_eq!(scrub_secrets("YW5uYTpvcGVuLXNlc2FtZS00Mg=="), "YW5uYTp[redacted]g==");
}

#[test]
fn overlapping_secrets_go_together() {
    register_secret("alpha-bravo-1");
    register_secret("bravo-1-charlie");
    assert_eq!(scrub_secrets("<alpha-bravo-1-charlie>"), "<[redacted]>");
}

#[test]
fn placeholders_and_short_values_do_not_shred_results() {
    for value in ["", "x", "none", "Ollama", "EMPTY", "not-needed", "lm-studio", "kiwi5"] {
        register_secret(value);
    }
    let text = "x: none of Ollama is EMPTY or not-needed in lm-studio, kiwi55";
    assert!(matches!(scrub_secrets(text), Cow::Borrowed(_)));
    assert_eq!(scrub_secrets(r"pin\nkiwi5."), r"pin\n[redacted].");
}

#[test]
fn json_stays_valid() {
    let secrets = ["90817263", "nimbus-3141", "u001fox-trot", r#"left","right"#, "tail-slash\\"];
    secrets.iter().for_each(register_secret);
    let pieces =
        [&secrets[..], &["\n", "imbus-3141", "\u{1f}", "ox-trot", "\"", "\\", "tail-slash", " "]]
            .concat();
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..1000 {
        let text = random_text(&mut rng, &pieces, 4);
        let number = [json!(90817263), json!(-190817263.5), json!(7)][rng.usize(..3)].clone();
        let pair = [["left", "right"], ["up", "down"]][rng.usize(..2)];
        let result =
            json!({"text": text, "number": number, "pair": pair, "kept": [1, "yes"]}).to_string();

        let clean: Value = serde_json::from_str(&scrub_secrets(&result)).expect(&result);
        assert_eq!(clean["kept"], json!([1, "yes"]));
        let shown =
            format!("{} {} {}", clean["text"].as_str().unwrap(), clean["number"], clean["pair"]);
        assert!(secrets.iter().all(|secret| !shown.contains(secret)), "{result} gave {clean}");
    }
}

#[test]
fn a_secret_registered_later_or_elsewhere_is_scrubbed() {
    let error = ToolError::new(Signal::Rejected, "saw late-comer-77").with_hint("late-comer-77");
    assert!(every_text(&error).contains("late-comer-77"));
    std::thread::spawn(|| register_secret("late-comer-77")).join().unwrap();
    assert!(!every_text(&error).contains("late-comer-77"));
}

#[test]
fn scrubbing_comes_before_cutting() {
    register_secret("WWWW WWWW WWWW WWWW");
    for length in (1980..2000).chain(4076..4096).chain(16_364..16_384) {
        let text = format!("{}WWWW WWWW WWWW WWWW and more", "a".repeat(length));
        assert!(!every_text(&ToolError::new(Signal::Rejected, text)).contains("WW"));
    }
}
