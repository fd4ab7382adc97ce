//! The hidden type that tells the compiler about a tool, wherever the tool is named.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{ExprPath, Ident};

use super::{generated_for, local, policy, private};
use crate::tool::parse::{Encoding, Stated, Tool};
use crate::tool::types;

/// The descriptor of `function`, which is `tool` or another in its block.
pub(super) fn name(tool: &Tool<'_>, function: &Ident) -> Ident {
    let owner = tool.block.map(|block| types::leaves(&block.self_ty)).unwrap_or_default();
    let words = owner.iter().filter_map(|token| match token {
        TokenTree::Ident(word) => Some(format!("{}_", word.unraw())),
        _ => None,
    });
    format_ident!(
        "__{}{}_tool",
        String::from_iter(words),
        function.unraw(),
        span = Span::call_site()
    )
}

/// The parameters as a tuple of owned types, or a bare type for one.
pub(super) fn owned_parameters(tool: &Tool<'_>) -> TokenStream {
    tuple(tool.signature.fields().map(|field| &field.owned))
}

pub(super) fn expand(tool: &Tool<'_>) -> TokenStream {
    let private = private(Span::call_site());
    let (vis, conditions) = (&tool.function.vis, tool.conditions());
    let descriptor = name(tool, tool.ident());
    let name = &tool.stated.options.name;
    let keys = tool.signature.fields().map(|field| &field.name);
    let (summary, fallible) = (summary(tool), fallible(tool));
    let declared =
        tuple(tool.signature.fields().map(|field| types::with_lifetime(&field.declared, "_")));
    let (owned, encode) = (owned_parameters(tool), encode(tool, &descriptor));

    let refusals = tool.stated.fallbacks.iter().enumerate().map(|(index, path)| {
        let reason = local("reason");
        quote_spanned! {generated_for(path)=>
            const _: () = if let ::core::option::Option::Some(#reason) =
                <#descriptor as #private::Declared>::SUMMARY.refuses(#index)
            {
                ::core::panic!("{}", #reason);
            };
        }
    });

    quote! {
        #(#conditions)*
        #[doc(hidden)]
        #[allow(non_camel_case_types, missing_debug_implementations, missing_copy_implementations, unreachable_pub)]
        #vis enum #descriptor {}

        #(#conditions)*
        #[allow(deprecated)]
        const _: () = {
            impl #private::Declared for #descriptor {
                const NAME: &'static str = #name;
                const KEYS: #private::Keys = &[#(#keys),*];
                #summary
                type Shape = #private::Shape<{ #fallible }>;
            }
            impl #private::Takes<#declared> for #descriptor {}
            impl #private::Reads<#owned> for #descriptor {}
            #encode
            #(#refusals)*
        };
    }
}

fn summary(tool: &Tool<'_>) -> TokenStream {
    let Stated { options, fallbacks, .. } = &tool.stated;
    let (effect, approval) = (policy::effect(options.effect()), options.approval);
    let parameters: Vec<_> =
        tool.signature.fields().map(|field| (&field.name, &field.reading)).collect();
    let parameters = format!("{parameters:?}");
    let summaries = fallbacks.iter().map(|path| summary_of_fallback(tool, path));
    let at = fallbacks.first().map_or_else(Span::call_site, generated_for);
    let private = private(at);
    quote_spanned! {at=>
        const SUMMARY: #private::Summary = #private::Summary {
            name: Self::NAME,
            promise: #private::Promise { effect: #effect, approval: #approval },
            parameters: #parameters,
            fallbacks: &[#(#summaries),*],
        };
    }
}

fn summary_of_fallback(tool: &Tool<'_>, path: &ExprPath) -> TokenStream {
    let at = generated_for(path);
    let private = private(at);
    // A constant outside the block cannot name `Self`, but it can name a sibling's descriptor.
    let description = match tool.sibling(path).map(|method| name(tool, method)) {
        Some(descriptor) => quote_spanned!(at=> #private::Description::<#descriptor, ()>::NEW),
        None => quote_spanned!(at=> #private::describe(&#path)),
    };
    let owned = types::located_at(owned_parameters(tool), at);
    quote_spanned!(at=> #description.summary_reading::<#owned>())
}

/// Whether the function returns a `Result`. Only rustc sees through aliases, so it is asked if it can be.
fn fallible(tool: &Tool<'_>) -> TokenStream {
    let output = &tool.signature.output;
    if types::is_opaque(output) || types::word_of_block(output, tool.block).is_some() {
        let fallible = types::last_segment(output)
            .is_some_and(|name| name.ident.to_string().ends_with("Result"));
        return quote!(#fallible);
    }
    let private = private(Span::call_site());
    quote! {
        #[allow(unused_imports)]
        use #private::PlainValue as _;
        <#private::Returned<#output>>::FALLIBLE
    }
}

/// Generic over the parameters, so that one need only be `Serialize` where this is used.
fn encode(tool: &Tool<'_>, descriptor: &Ident) -> TokenStream {
    let private = private(Span::call_site());
    let (mut generics, mut bounds, mut values, mut steps) = (vec![], vec![], vec![], vec![]);
    for (index, field) in tool.signature.fields().enumerate() {
        let (name, owned, value) = (&field.name, &field.owned, local(&format!("_value{index}")));
        let (bound, step) = match &field.encoding {
            Encoding::Plain => {
                (quote!(#private::serde::Serialize), quote!(.property(#name, &#value)))
            }
            Encoding::With(path) => (
                quote!(::core::borrow::Borrow<#owned>),
                quote!(.property(#name, &#path(::core::borrow::Borrow::<#owned>::borrow(&#value), #private::ToValue)?)),
            ),
            Encoding::Flattened => (quote!(#private::serde::Serialize), quote!(.flatten(&#value))),
            Encoding::Skipped => (quote!(), quote!()),
        };
        generics.push(format_ident!("__T{index}"));
        bounds.push(bound);
        values.push(value);
        steps.push(step);
    }
    let (types, values) = (tuple(&generics), tuple(values));
    quote! {
        impl<#(#generics: #bounds),*> #private::Encode<#types> for #descriptor {
            fn encode(#values: #types) -> #private::Encoded {
                #private::Object::EMPTY #(#steps)* .finish()
            }
        }
    }
}

/// `(a, b)`, or a bare `a`.
fn tuple(items: impl IntoIterator<Item: ToTokens>) -> TokenStream {
    match &Vec::from_iter(items)[..] {
        [lone] => quote!(#lone),
        items => quote!((#(#items),*)),
    }
}
