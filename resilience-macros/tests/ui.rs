//! What the compiler says about each mistake. The legal neighbours are in the root package's
//! `tests/macros/neighbours.rs`.
//!
//! With only failing cases, trybuild runs `cargo check`, so this also shows that no error waits for
//! a full build. After changing a message, run with `TRYBUILD=overwrite` and read the difference.

#[test]
fn each_mistake_gives_one_error_at_the_users_token() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
