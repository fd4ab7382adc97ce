//! Lets the library find a plain function's tool, since its type says nothing of that.

use proc_macro2::{Span, TokenStream};
use quote::quote;

use super::{arguments, descriptor, private};
use crate::tool::parse::{Encoding, Tool};

/// A method of a generic type is no single function, so it is reached only through its instance.
pub(super) fn expand(tool: &Tool<'_>) -> Option<TokenStream> {
    if !tool.is_plain() || tool.block.is_some_and(|block| !block.generics.params.is_empty()) {
        return None;
    }
    let (private, ident) = (private(Span::call_site()), tool.ident());
    let (descriptor, conditions) = (descriptor::name(tool, ident), tool.conditions());
    let some = |value| quote!(::core::option::Option::Some(#value));
    let none = quote!(::core::option::Option::None);
    let (function, build) = match tool.block.map(|block| &block.self_ty) {
        Some(owner) => (quote!(<#owner>::#ident), none.clone()),
        None => (quote!(#ident), some(quote!(<#descriptor as #private::Free>::tool))),
    };
    let is_verbatim =
        tool.signature.fields().all(|field| matches!(field.encoding, Encoding::Plain));
    let keys = if is_verbatim { some(arguments::keys(tool)) } else { none };
    Some(quote! {
        #(#conditions)*
        #[allow(deprecated)]
        const _: () = {
            #private::inventory::submit! {
                #private::Registered {
                    function: || #private::type_id_of(&#function),
                    summary: <#descriptor as #private::Declared>::SUMMARY,
                    keys: #keys,
                    tool: #build,
                }
            }
        };
    })
}
