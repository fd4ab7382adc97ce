//! `toolbox!`: a list of tool functions and instances, whose names the compiler compares.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Index, Token};

use crate::runtime::{generated, generated_for, local, private};

pub(crate) fn toolbox(input: TokenStream) -> syn::Result<TokenStream> {
    let items = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(input)?;
    let private = private(Span::call_site());
    let (entries, repeated) = (local("entries"), local("repeated"));
    let indices = (0..items.len()).map(Index::from);
    let generics: Vec<_> = (0..items.len()).map(|index| format_ident!("__T{index}")).collect();

    let listed = items.iter().map(|item| {
        let at = place_of(item);
        let private = crate::runtime::private(at);
        quote_spanned!(at=> #private::Entry::of(#item))
    });
    let refusals = items.iter().enumerate().map(|(index, item)| {
        quote_spanned! {place_of(item)=>
            ::core::option::Option::Some(#index) => ::core::panic!(
                "this repeats the name of an earlier tool; rename one with `#[tool(name = \"..\")]`"
            ),
        }
    });

    // An instance is a local variable, which no `const` item may mention. A constant in a pattern
    // has its types inferred from the value, and yet is evaluated by `cargo check`.
    Ok(quote!({
        struct __Toolbox<T>(T);

        impl<#(#generics: #private::Names),*> __Toolbox<(#(#private::Entry<#generics>,)*)> {
            const DISTINCT: ::core::marker::PhantomData<(#(#private::Entry<#generics>,)*)> = {
                let #repeated = #private::first_repeat(&[#(#generics::NAMES),*]);
                match #repeated {
                    #(#refusals)*
                    _ => ::core::marker::PhantomData,
                }
            };
        }

        let #entries = (#(#listed,)*);
        let __Toolbox::DISTINCT = #private::type_of(&#entries);
        #private::toolbox([#(#entries.#indices.tools),*])
    }))
}

fn place_of(item: &Expr) -> Span {
    match item {
        Expr::Path(path) => generated_for(path),
        other => generated(other.span()),
    }
}
