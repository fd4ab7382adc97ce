use resilience::Classify;

#[derive(Debug)]
struct Opaque;

#[derive(Debug, thiserror::Error, Classify)]
#[error("failed")]
enum ShopError {
    #[classify(rate_limit, retry_after = seconds)]
    Busy { seconds: u64 },
    #[classify(with = is_bad)]
    Coded(u16),
    #[classify(transparent)]
    Inner(Opaque),
}

fn is_bad(code: &u16) -> bool {
    *code > 0
}

fn main() {}
