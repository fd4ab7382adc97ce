//! The macros of `resilience`. Use them through that crate.

mod classify;
mod mistakes;
mod runtime;
mod tool;
mod toolbox;

use proc_macro::TokenStream;

/// Makes an `async fn` a tool. It stays an ordinary function that can be called as written.
///
/// The model is shown the function's name, its doc comment and a schema of its parameters.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    tool::tool(options.into(), item.into()).into()
}

/// Makes tools of the `#[tool]` methods of an `impl` block, which share state through `&self`.
///
/// An instance in [`toolbox!`] brings all of them. A type has one such block.
#[proc_macro_attribute]
pub fn tools(options: TokenStream, item: TokenStream) -> TokenStream {
    tool::tools(options.into(), item.into()).into()
}

/// Makes a `Toolbox` of `#[tool]` functions and instances of `#[tools]` types.
///
/// An instance is given by value or in an `Arc`. Two tools of one name do not compile.
///
/// # Panics
///
/// On a mistake that the compiler cannot see, such as a bad `regex` in a schema.
#[proc_macro]
pub fn toolbox(input: TokenStream) -> TokenStream {
    toolbox::toolbox(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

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
pub fn derive_classify(input: TokenStream) -> TokenStream {
    classify::derive(input.into()).into()
}
