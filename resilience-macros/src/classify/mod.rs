//! `#[derive(Classify)]`: parse into cases, checking them on the way, then expand.

mod attr;
mod case;
mod expand;
mod field;
mod hint;

use proc_macro2::TokenStream;
use quote::quote;
use syn::DeriveInput;

use crate::mistakes::Mistakes;

pub(crate) fn derive(input: TokenStream) -> TokenStream {
    let input: DeriveInput = match syn::parse2(input) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error(),
    };
    let mut mistakes = Mistakes::default();
    let cases = case::all(&input, &mut mistakes);
    let mistakes = quote!(#mistakes);
    if mistakes.is_empty() {
        return expand::implementation(&input, &cases);
    }
    // The stub keeps one mistake from becoming an error at every use of the type.
    let stub = expand::stub(&input);
    quote!(#mistakes #stub)
}
