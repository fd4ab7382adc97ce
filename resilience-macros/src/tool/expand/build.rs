//! The body of the function that makes a `Tool`. For a method, `this` is the instance in an `Arc`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{ExprPath, Ident};

use super::{generated, generated_for, hooks, local, local_at, policy, private};
use crate::tool::parse::{Encoding, Input, Passing, Tool};

pub(super) fn method_name(method: &Ident) -> Ident {
    format_ident!("__{}_tool", method.unraw(), span = Span::call_site())
}

pub(super) fn expand(tool: &Tool<'_>) -> TokenStream {
    let private = private(Span::call_site());
    let (name, description) = (&tool.stated.options.name, &tool.description);
    let (arguments, function) = (arguments(tool), function(tool));
    let (policies, hooks) = (policy::calls(&tool.stated.options), hooks::expand(tool));
    let fallbacks = tool.stated.fallbacks.iter().map(|path| fallback(tool, path));
    let builder = local("builder");
    quote! {
        #[allow(unused_imports)]
        use #private::{Immediate as _, PlainValue as _};
        #arguments
        let #builder = #private::ToolBuilder::new(
            #name,
            #description,
            #private::Parameters::of::<__Arguments>(),
            #function,
        ) #policies #(.fallback(#fallbacks))*;
        #hooks
        #private::build(#builder)
    }
}

/// The parameters as one struct, from which serde and schemars derive the reader and the schema.
fn arguments(tool: &Tool<'_>) -> TokenStream {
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

/// The tool's function, as a path that works inside the expansion.
pub(super) fn own_path(tool: &Tool<'_>) -> TokenStream {
    let ident = tool.ident();
    if tool.block.is_some() { quote!(Self::#ident) } else { quote!(#ident) }
}

fn function(tool: &Tool<'_>) -> TokenStream {
    let (this, arguments, context) = (local("this"), local("arguments"), local("context"));
    let receiver = tool.function.sig.receiver().map(|_| quote!(&#this,));
    let inputs = tool.signature.inputs.iter().map(|input| match input {
        Input::Context { borrowed: true } => quote!(&#context),
        Input::Context { borrowed: false } => quote!(::core::clone::Clone::clone(&#context)),
        Input::Field(field) => {
            let ident = &field.ident;
            match field.passing {
                Passing::Moved => quote!(#arguments.#ident),
                Passing::Borrowed => quote!(&#arguments.#ident),
                Passing::OptionBorrowed => {
                    quote!(#arguments.#ident.as_ref().map(::core::borrow::Borrow::borrow))
                }
            }
        }
    });
    let path = own_path(tool);
    let at = generated(tool.signature.output.span());
    let call = quote!(#path(#receiver #(#inputs),*).await);
    let body = as_result(call, hooks::classify(tool), at);

    let private = private(at);
    let (constructor, parameters) = if tool.signature.takes_context() {
        (quote_spanned!(at=> with_context), quote!(#arguments: __Arguments, #context))
    } else {
        (quote_spanned!(at=> plain), quote!(#arguments: __Arguments))
    };
    let closure = async_closure(tool, parameters, body, at);
    quote_spanned!(at=> #private::#constructor(#closure))
}

/// `returned` as a `Result<_, ToolError>`. `classify` may amend `classified` by the original `error`.
pub(super) fn as_result(
    returned: TokenStream,
    classify: Option<TokenStream>,
    at: Span,
) -> TokenStream {
    let (private, error, classified) = (private(at), local_at("error", at), local("classified"));
    let classify = classify.unwrap_or_else(|| quote!(#classified));
    quote_spanned! {at=>
        #private::Returned(#returned).result().map_err(|#error| {
            let #classified = #private::tool_error!(#error);
            #classify
        })
    }
}

/// A closure whose future owns what it uses, the instance included.
pub(super) fn async_closure(
    tool: &Tool<'_>,
    parameters: TokenStream,
    body: TokenStream,
    at: Span,
) -> TokenStream {
    let share = share_instance(tool);
    quote_spanned!(at=> { #share move |#parameters| { #share async move { #body } } })
}

pub(super) fn share_instance(tool: &Tool<'_>) -> Option<TokenStream> {
    let this = local("this");
    tool.block.map(|_| quote!(let #this = ::std::sync::Arc::<Self>::clone(&#this);))
}

fn fallback(tool: &Tool<'_>, path: &ExprPath) -> TokenStream {
    let at = generated_for(path);
    let (private, own) = (private(at), own_path(tool));
    let checked = quote_spanned!(at=> #private::describe(&#path).behind(#private::describe(&#own)).answering_alike());
    match tool.sibling(path) {
        Some(method) => {
            let (builder, this) = (method_name(method), local("this"));
            quote!({ #checked; Self::#builder(#this) })
        }
        None => quote_spanned!(at=> #checked.tool()),
    }
}
