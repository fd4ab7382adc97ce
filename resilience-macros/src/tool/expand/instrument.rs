//! `#[instrument]` names its span after the function that it is on, and a method's body is renamed.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Meta, Token, parse_quote};

/// If `meta` is an `instrument` without a name, or a `cfg_attr` with one in it, names it `method`.
pub(super) fn name_span(meta: &mut Meta, method: &Ident) {
    let (path, name) = (meta.path().clone(), method.unraw().to_string());
    let is_instrument = path.segments.last().is_some_and(|last| last.ident == "instrument");
    match meta {
        Meta::Path(_) if is_instrument => *meta = parse_quote!(#path(name = #name)),
        Meta::List(list) if is_instrument && !has_name(&list.tokens) => {
            let options = &list.tokens;
            list.tokens = quote!(name = #name, #options);
        }
        Meta::List(list) if path.is_ident("cfg_attr") => {
            let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
            let Ok(mut items) = list.parse_args_with(parser) else { return };
            items.iter_mut().skip(1).for_each(|item| name_span(item, method));
            list.tokens = quote!(#items);
        }
        _ => {}
    }
}

/// Whether one of the `options` is `name = ..` or a bare string.
fn has_name(options: &TokenStream) -> bool {
    let tokens = Vec::from_iter(options.clone());
    let is_comma = |token: &_| matches!(token, TokenTree::Punct(sign) if sign.as_char() == ',');
    tokens.split(is_comma).any(|option| match option {
        [TokenTree::Ident(word), ..] => word == "name",
        option => matches!(option, [TokenTree::Literal(_) | TokenTree::Group(_)]),
    })
}
