//! The function that the user calls.
//!
//! The `async fn` stays as written, behind a function of the same name and parameters whose future
//! is tagged with the tool's descriptor. So any path to the function also leads to its policy.
//! A plain `fn` has no future to tag, and is left alone.

use proc_macro2::{Group, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Attribute, FnArg, Ident, Pat};

use super::{descriptor, generated, instrument, private};
use crate::tool::parse::{Function, Text, Tool};

/// Attributes that concern callers. The others, such as `#[instrument]`, concern the body.
const OF_INTERFACE: [&str; 3] = ["doc", "deprecated", "must_use"];
const LINT_LEVELS: [&str; 5] = ["allow", "expect", "warn", "deny", "forbid"];

pub(super) fn expand(tool: &Tool<'_>) -> TokenStream {
    if tool.is_plain() && tool.signature.flaw.is_none() { plain(tool) } else { tagged(tool) }
}

fn plain(tool: &Tool<'_>) -> TokenStream {
    let Function { attrs, vis, sig, body } = &tool.function;
    let docs = docs_from_description(tool);
    let body = match (warning(tool), syn::parse2::<Group>(body.clone())) {
        (Some(warning), Ok(block)) => {
            let statements = block.stream();
            quote_spanned!(block.span()=> { #warning #statements })
        }
        _ => body.clone(),
    };
    quote!(#docs #(#attrs)* #vis #sig #body)
}

fn tagged(tool: &Tool<'_>) -> TokenStream {
    let Function { attrs, vis, sig, body } = &tool.function;
    let syn::Signature { ident, generics, .. } = sig;
    let bounds = &generics.where_clause;
    let (parameters, arguments): (Vec<_>, Vec<_>) =
        sig.inputs.iter().enumerate().map(forward).unzip();

    let conditions = tool.conditions();
    let lints: Vec<_> = attrs.iter().filter(|attr| is_any(attr, &LINT_LEVELS)).map(lint).collect();
    let interface = attrs.iter().filter(|attr| is_any(attr, &OF_INTERFACE));
    let mut others = attrs.clone();
    others.retain(|attr| !is_any(attr, &OF_INTERFACE) && !is_any(attr, &LINT_LEVELS));
    let docs = docs_from_description(tool);

    // A function nested in a method could not name `Self`, so there the original stands beside it.
    let is_method = tool.block.is_some() || sig.receiver().is_some();
    let mut original = sig.clone();
    if is_method {
        original.ident = format_ident!("__{}", ident.unraw(), span = generated(ident.span()));
        others.iter_mut().for_each(|attr| instrument::name_span(&mut attr.meta, ident));
    }
    let callee = original.ident.clone();
    let original = quote! {
        #[allow(clippy::unused_async)]
        #(#others)*
        #original #body
    };
    let (beside, callee) = if is_method {
        (Some(quote!(#[allow(non_snake_case)] #(#lints)* #original)), quote!(Self::#callee))
    } else {
        // In a block of its own, so that it hides no parameter of its name.
        (None, quote!(({ #original #callee })))
    };

    let private = private(Span::call_site());
    let output = if let Some(flaw) = &tool.signature.flaw {
        // rustc reports nothing more about a type that is an error, so no use of the tool fails too.
        let error = flaw.to_compile_error();
        quote!(#private::Checked<(), { #error }>)
    } else {
        let (descriptor, output) = (descriptor::name(tool, ident), &tool.signature.output);
        quote!(#private::Tagged<#descriptor, impl ::core::future::Future<Output = #output>>)
    };
    let warning = warning(tool);
    quote! {
        #(#conditions)* #docs #(#interface)* #(#lints)*
        #vis fn #ident #generics(#(#parameters),*) -> #output #bounds {
            #warning
            #private::Tagged {
                future: #callee(#(#arguments),*),
                descriptor: ::core::marker::PhantomData,
            }
        }
        #beside
    }
}

/// A macro can warn only by using something deprecated. It does so inside the function, where the
/// author's lint levels apply.
fn warning(tool: &Tool<'_>) -> Option<TokenStream> {
    let (at, message) = tool.warning.as_ref()?;
    let name = Ident::new("retry_without_effect", *at);
    Some(quote!({
        #[deprecated(note = #message)]
        const fn #name() {}
        #name();
    }))
}

/// A parameter without its pattern, and the argument that passes it on.
fn forward((index, input): (usize, &FnArg)) -> (TokenStream, TokenStream) {
    match input {
        FnArg::Receiver(receiver) => (quote!(#receiver), receiver.self_token.to_token_stream()),
        FnArg::Typed(typed) => {
            let name = match &*typed.pat {
                Pat::Ident(binding) => unseen(&binding.ident),
                _ => format_ident!("_{index}", span = Span::mixed_site()),
            };
            let ty = &typed.ty;
            (quote!(#name: #ty), quote!(#name))
        }
    }
}

/// `name` as a variable of the macro's own, and so of its edition, which reserves `gen`.
fn unseen(name: &Ident) -> Ident {
    let span = Span::mixed_site().located_at(name.span());
    let mut name = if name == "gen" { format_ident!("r#gen") } else { name.clone() };
    name.set_span(span);
    name
}

fn docs_from_description(tool: &Tool<'_>) -> Option<TokenStream> {
    let Text::Literal(description) = &tool.description else { return None };
    let documented = tool.function.attrs.iter().any(|attr| attr.path().is_ident("doc"));
    (!documented).then(|| quote!(#[doc = #description]))
}

/// An expectation is now on two functions, and only one of them would meet it.
fn lint(attr: &Attribute) -> TokenStream {
    match attr.meta.require_list() {
        Ok(list) if list.path.is_ident("expect") => {
            let lints = &list.tokens;
            quote!(#[allow(#lints)])
        }
        _ => attr.to_token_stream(),
    }
}

fn is_any(attr: &Attribute, names: &[&str]) -> bool {
    names.iter().any(|name| attr.path().is_ident(name))
}
