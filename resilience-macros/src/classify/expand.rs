use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Generics, Ident, Type, parse_quote};

use super::case::{Case, Source, Wait};
use super::hint::Hint;
use crate::runtime;

pub(super) fn implementation(input: &DeriveInput, cases: &[Case<'_>]) -> TokenStream {
    let krate = runtime::path();
    let arms = cases.iter().map(|case| arm(case, &krate));
    let body = quote! {
        #[allow(unused_imports)]
        use #krate::__private::derive::{
            FieldInHint as _, PathInHint as _, WithSources as _, WithoutSources as _,
        };
        match *self { #(#arms)* }
    };
    let impls = impls(input, &bounded_generics(input, cases, &krate), &body);
    let registration = registration(input, &krate);
    quote!(#impls #registration)
}

/// Lets the class be found behind `dyn Error`. That takes one concrete type, so a generic one is
/// registered only with its defaults.
fn registration(input: &DeriveInput, krate: &TokenStream) -> Option<TokenStream> {
    let Generics { params, .. } = &input.generics;
    let lacks_default = input.generics.type_params().any(|parameter| parameter.default.is_none())
        || input.generics.const_params().any(|parameter| parameter.default.is_none());
    if lacks_default {
        return None;
    }
    let (name, link) = (&input.ident, runtime::local("link"));
    let lifetimes = input.generics.lifetimes().map(|_| quote!('static));
    let arguments = (!params.is_empty()).then(|| quote!(<#(#lifetimes),*>));
    let helpers = quote!(#krate::__private::derive);
    Some(quote! {
        #[allow(deprecated, unused_imports)]
        const _: () = {
            use #helpers::{InChains as _, InNoChain as _};
            #krate::__private::inventory::submit! {
                #helpers::Derived(|#link| {
                    (&#helpers::Sought::<#name #arguments>(::core::marker::PhantomData)).recognise(#link)
                })
            }
        };
    })
}

pub(super) fn stub(input: &DeriveInput) -> TokenStream {
    impls(input, &input.generics, &quote!(::core::unreachable!()))
}

fn impls(input: &DeriveInput, generics: &Generics, body: &TokenStream) -> TokenStream {
    let krate = runtime::path();
    let name = &input.ident;
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let error = runtime::local("error");
    let from_bounds =
        bounds.map(|bounds| replace_self(bounds.to_token_stream(), &quote!(#name #arguments)));
    quote! {
        #[automatically_derived]
        #[allow(deprecated, unused_variables, clippy::used_underscore_binding)]
        impl #parameters #krate::Classify for #name #arguments #bounds {
            fn classify(&self) -> #krate::ToolError {
                #body
            }
        }

        #[automatically_derived]
        #[allow(deprecated)]
        impl #parameters ::core::convert::From<#name #arguments> for #krate::ToolError #from_bounds {
            fn from(#error: #name #arguments) -> Self {
                #krate::Classify::classify(&#error)
            }
        }
    }
}

fn arm(case: &Case<'_>, krate: &TokenStream) -> TokenStream {
    let helpers = quote!(#krate::__private::derive);
    let path = &case.path;
    let members = case.fields.iter().map(|field| &field.member);
    let bindings: Vec<_> = case.fields.iter().map(|field| &field.binding).collect();

    let mut error = match &case.source {
        Source::Signal(signal) => {
            let signal = Ident::new(&format!("{signal:?}"), Span::call_site());
            quote!(#krate::ToolError::new(#krate::Signal::#signal, self))
        }
        Source::Field(field) => {
            let binding = &field.binding;
            let span = field.ty.span();
            let private = runtime::private(span);
            quote_spanned!(span=> #private::tool_error!(*#binding))
        }
        Source::FunctionOfSelf(function) => {
            let this = quote!(self);
            let verdict = quote_spanned!(function.span()=> #function(#this));
            quote!(#helpers::Verdict::on(#verdict, self))
        }
        Source::FunctionOfFields(function) => {
            let verdict = quote_spanned!(function.span()=> #function(#(#bindings),*));
            quote!(#helpers::Verdict::on(#verdict, self))
        }
    };
    if let Some(hint) = &case.hint {
        let hint = format_arguments(hint);
        error = quote!(#error.with_hint(#hint));
    }
    if let Some(wait) = &case.wait {
        let wait = match wait {
            Wait::Computed(expression) => expression.clone(),
            Wait::Fixed(wait) => {
                let (seconds, nanoseconds) = (wait.as_secs(), wait.subsec_nanos());
                quote!(::core::time::Duration::new(#seconds, #nanoseconds))
            }
        };
        error = quote!(#helpers::with_wait(#error, #wait));
    }
    let refused = case.refused.then(|| quote!(.refused()));
    quote! {
        #path { #(#members: ref #bindings),* } => (&#helpers::Subject(self)).explain(#error #refused),
    }
}

fn format_arguments(Hint { format, arguments }: &Hint<'_>) -> TokenStream {
    let values = arguments.iter().map(|argument| {
        let binding = &argument.field.binding;
        match argument.format_trait {
            "Display" => quote!(#binding.in_hint()),
            _ => quote!(#binding),
        }
    });
    quote!(::core::format_args!(#format #(, #values)*))
}

/// Dispatch cannot see a trait that no bound states, and would silently lose an inner error's class.
fn bounded_generics(input: &DeriveInput, cases: &[Case<'_>], krate: &TokenStream) -> Generics {
    let parameters: Vec<_> =
        input.generics.type_params().map(|parameter| &parameter.ident).collect();
    let mut generics = input.generics.clone();
    if parameters.is_empty() {
        return generics;
    }
    // A bound on a recursive field would be circular.
    let own_names = [&input.ident, &format_ident!("Self")];
    let needs_bound = |ty: &Type| {
        mentions(ty.to_token_stream(), &parameters) && !mentions(ty.to_token_stream(), &own_names)
    };
    let bounds = &mut generics.make_where_clause().predicates;
    bounds.push(parse_quote!(Self: ::std::error::Error));
    for case in cases {
        let inner = match &case.source {
            Source::Field(field) => Some((field.ty, quote!(#krate::Classify))),
            _ => None,
        };
        let printed = case.hint.iter().flat_map(|hint| &hint.arguments).map(|argument| {
            let format_trait = format_ident!("{}", argument.format_trait);
            (argument.field.ty, quote!(::core::fmt::#format_trait))
        });
        for (ty, bound) in printed.chain(inner).filter(|(ty, _)| needs_bound(ty)) {
            bounds.push(parse_quote!(#ty: #bound));
        }
    }
    generics
}

fn mentions(tokens: TokenStream, names: &[&Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => names.contains(&&name),
        TokenTree::Group(group) => mentions(group.stream(), names),
        _ => false,
    })
}

/// In the `From` implementation, `Self` is `ToolError`.
fn replace_self(tokens: TokenStream, ty: &TokenStream) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(name) if name == "Self" => ty.clone(),
        token => token.into(),
    };
    tokens.into_iter().map(replace).collect()
}
