//! The macros of `resilience`. Use them through that crate.

mod classify;
#[allow(dead_code)]
mod runtime;

/// Says what kind of failure each variant of an error is, and converts the error into `ToolError`.
///
/// | In `#[classify(..)]` | Meaning |
/// |---|---|
/// | `transient`, `not_found`, ... | The signal |
/// | `transparent` | The class of the only field, or of the `#[source]` or `#[from]` field |
/// | `with = function` | What the function returns, a `Signal` or a `ToolError`. On a variant it borrows the fields, and on the type it borrows the error |
/// | `hint = "Try {field}."` | Advice that the model reads whatever the signal is |
/// | `retry_after = field` | The wait: a `Duration` or `Option<Duration>` field, an expression, or `"30s"` |
/// | `refused` | The request was not carried out, so even a write may be repeated |
///
/// On an enum, the attribute is the default for variants that state no class.
#[proc_macro_derive(Classify, attributes(classify))]
pub fn derive_classify(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    classify::derive(input.into()).into()
}
