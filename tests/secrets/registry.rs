//! Registering and unregistering. The process shares the registry, so each test has values of its own.

use resilience::{register_secret, scrub_secrets, unregister_secret};

use crate::support::assemble;

#[test]
fn rotation_hides_exactly_the_current_keys() {
    let mut rng = fastrand::Rng::with_seed(6);
    let key = |_| {
        assemble(
            &format!("{}‹a{}›", ["", "tenant-token-"][rng.usize(..2)], rng.usize(6..40)),
            &mut rng,
        )
        .0
    };
    let keys: Vec<_> = (0..200).map(key).collect();
    let mut is_current = vec![false; keys.len()];
    for _ in 0..1500 {
        let (changed, probed) = (rng.usize(..keys.len()), rng.usize(..keys.len()));
        is_current[changed] = rng.bool();
        match is_current[changed] {
            true => register_secret(&keys[changed]),
            false => unregister_secret(&keys[changed]),
        }
        let text = format!("{}{}", " ".repeat(rng.usize(..9)), keys[probed]);
        assert_eq!(scrub_secrets(&text).trim() == "[redacted]", is_current[probed], "{text}");
    }
}

#[test]
fn a_key_stays_hidden_while_others_come_and_go() {
    register_secret("steady-key-0000-kept");
    std::thread::scope(|scope| {
        let rotation = scope.spawn(|| {
            for key in (1..300).map(|number| format!("steady-key-{number:04}-kept")) {
                register_secret(&key);
                unregister_secret(&key);
            }
        });
        while !rotation.is_finished() {
            assert_eq!(scrub_secrets("a steady-key-0000-kept"), "a [redacted]");
        }
    });
}

#[test]
fn each_line_of_a_pem_is_hidden_alone() {
    let template =
        "-----BEGIN ‹u0›PRIVATE KEY-----\n‹b64›\n‹b64›\n‹a6›==\n-----END PRIVATE KEY-----";
    let pem = assemble(template, &mut fastrand::Rng::with_seed(7)).0;
    register_secret(&pem);
    for line in pem.lines() {
        let shown = if line.starts_with("-----") { line } else { "[redacted]" };
        assert_eq!(scrub_secrets(&format!("key.pem:2:{line}")), format!("key.pem:2:{shown}"));
    }
}

#[test]
fn a_secret_of_any_length_is_found_at_any_offset() {
    for length in 4..=20 {
        let secret = &"Jv7Qm2Xw9Kd4Rz8Hb5Tn"[..length];
        register_secret(secret);
        for (before, after) in (0..16).flat_map(|before| [(before, 0), (before, 9)]) {
            let around = |word: &str| format!("{:before$}{word}{:after$}", "", "");
            assert_eq!(scrub_secrets(&around(secret)), around("[redacted]"));
        }
        unregister_secret(secret);
    }
}
