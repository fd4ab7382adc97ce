//! `#[tool]` and `#[tools]`: parse, check, then expand whatever could be read.

mod block;
mod check;
mod expand;
mod parse;
mod types;

use proc_macro2::{Span, TokenStream};
use quote::quote;

pub(crate) use self::block::tools;
use self::parse::Tool;
use crate::mistakes::Mistakes;

pub(crate) fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(function) = syn::parse2(item.clone()) else {
        let message = "`#[tool]` goes on an `async fn`; an `impl` block takes `#[tools]`";
        let error = syn::Error::new(Span::call_site(), message).into_compile_error();
        return quote!(#error #item);
    };
    let mut mistakes = Mistakes::default();
    let mut tool = Tool::read(options, function, None, &mut mistakes);
    check::check(&mut tool, &mut mistakes);
    let expansion = expand::free_function(&tool);
    quote!(#mistakes #expansion)
}
