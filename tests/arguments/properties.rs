use fastrand::Rng;
use serde_json::{Value, json};

use crate::random::{self, pick};
use crate::support::{Echo, oracle};
use crate::types::One;

/// The quick check and the standard agree: what is valid runs unaltered, and what runs is valid.
#[tokio::test]
async fn verdicts_equal_the_standards() {
    let (mut valid, mut repaired, mut refused) = (0, 0, 0);
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let schema = random::root_schema(rng);
        let (echo, standard) = (Echo::with_schema(schema.clone()), oracle(&schema));
        for _ in 0..30 {
            let value = random::value(rng, &schema, &schema, 8, 12);
            let text = if rng.bool() { value.to_string() } else { format!("{value:#}") };
            let outcome = echo.call(&text).await;
            let context = || format!("{schema}\n{text}\n{}", outcome.text());
            let ran = outcome
                .is_success()
                .then(|| serde_json::from_str::<Value>(outcome.text()).unwrap());
            if standard.is_valid(&value) {
                assert!(
                    ran.as_ref() == Some(&value) && outcome.repairs().is_empty(),
                    "{}",
                    context()
                );
                valid += 1;
            } else if let Some(ran) = &ran {
                assert!(standard.is_valid(ran) && !outcome.repairs().is_empty(), "{}", context());
                repaired += 1;
            } else {
                refused += 1;
            }
            // A fence forces the slow path, which must come to the same end.
            let fenced = echo.call(&format!("```json\n{text}\n```")).await;
            assert_eq!(fenced.text(), outcome.text(), "{}", context());
        }
    }
    assert!(valid > 2000 && repaired > 200 && refused > 2000, "{valid} {repaired} {refused}");
}

#[tokio::test]
async fn damaged_text_runs_only_as_something_valid() {
    const DEBRIS: [&str; 16] =
        ["\"", "'", "\\", ",", ":", "{", "}", "[", "]", "0", "-", ".", "e", "\n", "\u{1}", "”"];
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let schema = random::root_schema(rng);
        let (echo, standard) = (Echo::with_schema(schema.clone()), oracle(&schema));
        for _ in 0..40 {
            let mut text = random::value(rng, &schema, &schema, 8, 100).to_string();
            let at = text.floor_char_boundary(rng.usize(..text.len()));
            if rng.bool() {
                text.remove(at);
            } else {
                text.insert_str(at, pick::<&str>(rng, &DEBRIS));
            }
            let outcome = echo.call(&text).await;
            if outcome.is_success() {
                let ran: Value = serde_json::from_str(outcome.text()).unwrap();
                assert!(standard.is_valid(&ran), "{schema}\n{text}");
                assert!(
                    !outcome.repairs().is_empty()
                        || serde_json::from_str::<Value>(&text).unwrap() == ran,
                    "{text}"
                );
            }
        }
    }
}

#[tokio::test]
async fn strings_and_numbers_read_as_serde_json_reads_them() {
    const PIECES: [&str; 10] =
        [r"\n", r#"\""#, r"\\", r"\/", r"\u00e9", r"\ud83d\udc3c", r"\u0000", "熊", "🐼", " "];
    let echo = Echo::of::<One<Vec<(String, f64)>>>();
    let rng = &mut Rng::with_seed(1);
    for _ in 0..1000 {
        let mut pair = || {
            let piece = |rng: &mut Rng| {
                if rng.u8(..4) == 0 {
                    "x".repeat(rng.usize(..90))
                } else {
                    pick(rng, &PIECES).to_string()
                }
            };
            let text: String = (0..rng.u8(..20)).map(|_| piece(rng)).collect();
            let (whole, fraction) = (rng.i64(..) >> rng.u8(..64), rng.u64(..) >> rng.u8(..64));
            format!(r#"["{text}",{whole}.{fraction}{}]"#, pick(rng, &["", "", "e-30", "E+7"]))
        };
        let text = format!(r#"{{"it":[{},{}]}}"#, pair(), pair());
        let outcome = echo.call(&text).await;
        assert_eq!(outcome.repairs(), []);
        assert_eq!(
            outcome.text(),
            json!(serde_json::from_str::<One<Vec<(String, f64)>>>(&text).unwrap()).to_string()
        );
    }
}
