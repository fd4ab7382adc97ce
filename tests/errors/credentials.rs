//! Credentials that nobody registered.

use resilience::{Signal, ToolError};

use crate::{every_text, random_text, reply};

/// `§` stands for the credential.
const PLACES: &[&str] = &[
    "postgres://app:§@db.internal:5432/shop",
    "redis://:§@cache",
    "mysql://app:a/b?c@§@db/shop",
    "https://§@example.com/repo.git",
    "(https://example.com/v1?city=Oslo&sig=§)",
    "https://example.com/#access=§",
    "https://example.com/file?§",
    "GET /v1/models?key=§ HTTP/1.1",
    "Authorization: Bearer §",
    "proxy-authorization: Digest user=\"a\", response=§",
    "authorization=§",
    "with Bearer §",
    "X-Api-Key: §",
    "x-goog-api-key:§",
    "map[X-Auth-Token:[§]]",
    "Cookie: theme=dark; sid=§",
    "set-cookie: sid=§; Path=/",
    "host=db password=§",
    "password='two § words'",
    "Server=db;Pwd=§;",
    "DB_PASSWORD = §",
    "password: §",
    "STRIPE_KEY=§",
    "--password §",
    r#"{"client_secret": "a\" §"}"#,
    r#"{"body": "{\"token\":\"§\"}"}"#,
    r#"Config { api_key: Some("§") }"#,
    "{'authorization': 'Basic §'}",
    r#"[("x-api-key", "§")]"#,
    "[(b'cookie', b'sid=§')]",
    r#"[["X-Api-Key","§"]]"#,
    r#"{"name":"X-Api-Key","value":"§"}"#,
    "api_key: Some(\n    \"§\",\n),",
    "\"password\":\n  \"§\"",
    r#"ApiKey("§")"#,
    r#"password: Secret("a §")"#,
    r#""Cookie": ["a=]", "b=§"]"#,
    r#""cookies": {"sid": "§"}"#,
    r#""api_keys": ["a", "§"]"#,
    "Incorrect API key provided: §.",
    "API key '§' is revoked",
    "signing_key=§",
    "db_pass: §",
    "Fastly-Key: §",
    "password2=§",
    "Pwd={a §};",
    "<password>§</password>",
    r"https:\/\/app:§@host\/x",
    "app:§@tcp(db)/shop",
    "app:§@db:5432/shop",
    r#"Url { cannot_be_a_base: false, username: "§", path: "/", query: Some("k=§") }"#,
    "curl -u app:§",
    "ALTER USER app PASSWORD '§'",
    "https://example.com/?q=New York&k=§",
    "k=§&q=1",
    "sk-proj-§",
    "-----BEGIN RSA PRIVATE KEY-----\n§\n-----END RSA PRIVATE KEY-----",
];

const NOISE: &[&str] =
    &["failed", " ", "\n", "é", "日本", ": ", ",", "(", ")", "=", "/", "?", "@", "7"];

#[test]
fn no_credential_survives_in_any_text() {
    let mut rng = fastrand::Rng::with_seed(2);
    for round in 0..3000 {
        let secret: String =
            (0..rng.usize(16..40)).map(|_| rng.alphanumeric()).chain(['7']).collect();
        let place = PLACES[round % PLACES.len()].replace('§', &secret);
        let text = format!(
            "{} {place} {}",
            random_text(&mut rng, NOISE, 12),
            random_text(&mut rng, NOISE, 12)
        );
        let error = match rng.u8(..4) {
            0 => ToolError::new(Signal::Rejected, &text),
            1 => ToolError::new(Signal::Bug, "").with_hint(&text),
            2 => reply(400, &[], &serde_json::json!({"message": text}).to_string()),
            _ => std::io::Error::other(text.clone()).into(),
        };
        assert!(!every_text(&error).contains(&secret[..8]), "{text:?} gave {error:?}");
    }
}

#[test]
fn a_cut_exposes_no_part_of_one() {
    let shrinking = format!("password={} ", "x".repeat(16_300));
    for filler in ["a ".repeat(2020), shrinking] {
        for shift in 0..100 {
            let text = format!(
                "{filler}{} postgres://app:QQQQQQQQQQQQQQQQ@db and more",
                "b".repeat(shift)
            );
            assert!(!every_text(&ToolError::new(Signal::Rejected, text)).contains("QQ"));
        }
    }
}

#[test]
fn what_surrounds_one_is_kept() {
    for (text, expected) in [
        (
            "cannot reach postgres://app:pw@db/shop: refused",
            "cannot reach postgres://[redacted]@db/shop: refused",
        ),
        (
            "url (http://a.test/x?k=swordfish&q=2): gone",
            "url (http://a.test/x?k=[redacted]&q=2): gone",
        ),
        ("Authorization: Bearer abc was refused", "Authorization: [redacted] was refused"),
        ("user=app password=pw host=db", "user=app password=[redacted] host=db"),
    ] {
        let once = ToolError::new(Signal::Rejected, text);
        assert_eq!(once.feedback(), expected);
        assert_eq!(ToolError::new(Signal::Rejected, once).feedback(), expected);
    }
}

#[test]
fn ordinary_text_is_untouched() {
    for text in [
        "password: must be at least 8 characters",
        r#"{"password":["is too short"]}"#,
        "unexpected token: SELECT at line 1",
        r#"required: ["password", "email"]"#,
        "usage: login <password> <user>",
        "the API key is missing; duplicate key: ORD-12345",
        r#"secret "prod-db-1" not found"#,
        "mailto:ann@example.com, nginx:1@sha256:45ab",
        "max_tokens=4096, key=order_id",
        "auth::Error: Basic authentication is off",
        "write to ann@example.com, or see http://localhost:4873/@scope/pkg#usage",
        "UPDATE t SET a=?,b=1 WHERE risk-assessment-2027-summary",
    ] {
        assert_eq!(ToolError::new(Signal::Rejected, text).feedback(), text);
    }
}

#[test]
fn no_arrangement_of_markers_panics() {
    let markers = [
        "password",
        "cookie",
        "authorization",
        "bearer",
        "://",
        "\\",
        "\"",
        "'",
        "[",
        "&",
        "#",
        ";",
        "--",
        "{",
        "]",
        "<",
        ">",
        "api key",
        "Some(",
    ];
    let pieces = [NOISE, &markers].concat();
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..5000 {
        let error = ToolError::new(Signal::Rejected, random_text(&mut rng, &pieces, 25));
        assert!(!error.feedback().is_empty());
    }
}
