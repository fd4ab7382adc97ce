use resilience::{Classify, ToolError};

#[derive(Debug, thiserror::Error, Classify)]
#[error("failed")]
enum ShopError {
    NoClass,
    #[classify(not_fund)]
    Misspelt,
    #[classify(transient, timeout)]
    TwoClasses,
    #[classify(rejected, hint = "One.", hint = "Two.")]
    TwoHints,
    #[classify(not_found, hint = "No {ordr}.")]
    HintField { order: String },
    #[classify(rate_limit, retry_after = 30)]
    WaitField,
    #[classify(rate_limit, retry_after = "soon")]
    WaitText,
    #[classify(transparent)]
    TwoFields(u8, u8),
    #[classify(with)]
    NoFunction,
    #[classify(bug)]
    OnField(#[classify(retry_after)] u8),
}

// A use of the type adds no error of its own.
fn main() {
    let _ = ToolError::from(ShopError::NoClass).signal();
}
