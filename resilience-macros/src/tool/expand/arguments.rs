//! The type that a tool's arguments are read into.
//!
//! It is a list `(A, (B, ()))`, which library code reads and describes. Only where an attribute
//! needs them is it a struct with the derives of serde and schemars, which take far longer to compile.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::Index;

use super::{descriptor, local, private};
use crate::tool::parse::{Encoding, Field, Literal, Note, Tool};

/// Declares `__Arguments`.
pub(super) fn declaration(tool: &Tool<'_>) -> TokenStream {
    if tool.signature.needs_derives() { derived(tool) } else { listed(tool) }
}

/// An expression for the compiled schema.
pub(super) fn parameters(tool: &Tool<'_>) -> TokenStream {
    let private = private(Span::call_site());
    if tool.signature.needs_derives() {
        return quote!(#private::Parameters::of::<__Arguments>());
    }
    let notes = tool.signature.fields().map(|field| {
        let notes = field.notes.iter().flatten().map(|each| note(each, &private));
        quote!(&[#(#notes),*])
    });
    let keys = keys(tool);
    quote!(#private::parameters::<__Arguments>(#keys, &[#(#notes),*]))
}

pub(super) fn keys(tool: &Tool<'_>) -> TokenStream {
    let (private, descriptor) = (private(Span::call_site()), descriptor::name(tool, tool.ident()));
    quote!(<#descriptor as #private::Declared>::KEYS)
}

/// The parameter `arguments` of the closure that calls the function.
pub(super) fn of_function(tool: &Tool<'_>) -> TokenStream {
    let private = private(Span::call_site());
    binding(tool, quote!(#private::Values<__Keys, __Arguments>))
}

/// The same for a hook, which is not given the keys.
pub(super) fn of_hook(tool: &Tool<'_>) -> TokenStream {
    let (private, descriptor) = (private(Span::call_site()), descriptor::name(tool, tool.ident()));
    binding(tool, quote!(#private::Values<#descriptor, __Arguments>))
}

fn binding(tool: &Tool<'_>, list: TokenStream) -> TokenStream {
    let arguments = local("arguments");
    let ty = if tool.signature.needs_derives() { quote!(__Arguments) } else { list };
    quote!(#arguments: #ty)
}

/// Where `arguments` holds the value of `field`.
pub(super) fn place(tool: &Tool<'_>, field: &Field) -> TokenStream {
    let (arguments, ident) = (local("arguments"), &field.ident);
    if tool.signature.needs_derives() {
        return quote!(#arguments.#ident);
    }
    let earlier = tool.signature.fields().take_while(|other| !std::ptr::eq(*other, field));
    let tails = earlier.map(|_| Index::from(1));
    quote!(#arguments.0 #(.#tails)* .0)
}

fn listed(tool: &Tool<'_>) -> TokenStream {
    let (private, descriptor) = (private(Span::call_site()), descriptor::name(tool, tool.ident()));
    let types: Vec<_> = tool.signature.fields().map(|field| &field.owned).collect();
    let list = types.iter().rfold(quote!(()), |tail, head| quote!((#head, #tail)));
    // Tools share their readers in a debug build, to compile sooner, and each has its own in a release.
    quote! {
        #[cfg(debug_assertions)]
        type __Keys = #private::Given;
        #[cfg(not(debug_assertions))]
        type __Keys = #descriptor;
        type __Arguments = #private::Checked<#list, { #(#private::is_parameter::<#types>();)* true }>;
    }
}

fn note(note: &Note, private: &TokenStream) -> TokenStream {
    match note {
        Note::Description(text) => quote!(#private::Note::Description(#text)),
        Note::Constraint { json_type, keyword, value } => {
            let value = match value {
                Literal::Integer(value) => quote!(Integer(#value)),
                Literal::Float(value) => quote!(Float(#value)),
                Literal::Text(value) => quote!(Text(#value)),
            };
            quote!(#private::Note::Constraint(#json_type, #keyword, #private::Literal::#value))
        }
    }
}

fn derived(tool: &Tool<'_>) -> TokenStream {
    let (mut aliases, mut fields) = (Vec::new(), Vec::new());
    for (index, field) in tool.signature.fields().enumerate() {
        let (attrs, ident, owned) = (&field.attrs, &field.ident, &field.owned);
        if field.customised {
            fields.push(quote!(#(#attrs)* #ident: #owned));
        } else {
            let (alias, private) =
                (format_ident!("__Parameter{index}"), private(Span::call_site()));
            aliases.push(quote!(type #alias = #private::Checked<#owned, { #private::is_parameter::<#owned>() }>;));
            fields.push(quote!(#(#attrs)* #ident: #alias));
        }
    }
    // serde cannot tell an unknown key from one that a flattened parameter takes.
    let flattens =
        tool.signature.fields().any(|field| matches!(field.encoding, Encoding::Flattened));
    let closed = (!flattens).then(|| quote!(deny_unknown_fields));
    let private = private(Span::call_site());
    let (serde, schemars) = (format!("{private}::serde"), format!("{private}::schemars"));
    quote! {
        #(#aliases)*
        #[derive(#private::serde::Deserialize, #private::schemars::JsonSchema)]
        #[serde(crate = #serde, #closed)]
        #[schemars(crate = #schemars)]
        #[allow(non_snake_case)]
        struct __Arguments { #(#fields),* }
    }
}
