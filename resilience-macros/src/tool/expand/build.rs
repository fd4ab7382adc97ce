//! The body of the function that makes a `Tool`. For a method, `this` is the instance in an `Arc`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{ExprPath, Ident};

use super::hooks::{failure, own_description, own_path};
use super::{
    arguments, descriptor, generated, generated_for, hooks, local, local_at, policy, private,
};
use crate::tool::parse::{Input, Passing, Tool};

pub(super) fn method_name(method: &Ident) -> Ident {
    format_ident!("__{}_tool", method.unraw(), span = Span::call_site())
}

pub(super) fn expand(tool: &Tool<'_>) -> TokenStream {
    let private = private(Span::call_site());
    let (name, description) = (&tool.stated.options.name, &tool.description);
    let (arguments, parameters) = (arguments::declaration(tool), arguments::parameters(tool));
    let function = function(tool);
    let (policies, hooks) = (policy::calls(&tool.stated.options), hooks::expand(tool));
    let fallbacks = tool.stated.fallbacks.iter().map(|path| fallback(tool, path));
    let builder = local("builder");
    quote! {
        #[allow(unused_imports)]
        use #private::{Immediate as _, PlainValue as _, Schemaless as _};
        #arguments
        let #builder = #private::ToolBuilder::new(#name, #description, #parameters, #function)
            #policies #(.fallback(#fallbacks))*;
        #hooks
        #private::build(#builder)
    }
}

/// The one future that is compiled for each tool: it calls the function and erases its result.
fn function(tool: &Tool<'_>) -> TokenStream {
    let at = generated(tool.signature.output.span());
    let (this, context, future) = (local("this"), local("context"), local("future"));
    let (value, error) = (local_at("value", at), local_at("error", at));
    let (private, call) = (private(at), call(tool));
    let failure = failure(hooks::classify(tool), at);
    let erase = |returned: TokenStream| {
        quote_spanned! {at=>
            match #private::Returned(#returned).result() {
                ::core::result::Result::Ok(#value) => #private::output(#value),
                ::core::result::Result::Err(#error) => ::core::result::Result::Err(#failure),
            }
        }
    };
    let (pending, blocking) = if tool.is_plain() {
        let erased = erase(call);
        let pending = quote_spanned! {at=>
            #private::run_blocking(#context, {
                let #this = ::core::clone::Clone::clone(#this);
                move |#context| { let #this = &#this; #erased }
            })
        };
        (pending, Some(quote!(.blocking())))
    } else {
        let erased = erase(quote_spanned!(at=> #future.await));
        (quote_spanned!(at=> async move { let #future = #call.future; #erased }), None)
    };

    let descriptor = descriptor::name(tool, tool.ident());
    let (code, state) = match tool.block {
        Some(_) => (quote!((Self, #descriptor)), quote!(::std::sync::Arc::clone(#this))),
        None => (quote!(#descriptor), quote!(())),
    };
    let (constructor, context) = if tool.signature.takes_context() || tool.is_plain() {
        (quote!(of_with_context), Some(context))
    } else {
        (quote!(of), None)
    };
    let (keys, arguments) = (arguments::keys(tool), arguments::of_function(tool));
    let own = own_description(tool, at);
    quote_spanned! {at=>
        #private::Function::#constructor(
            ::core::any::TypeId::of::<#code>(),
            #state,
            #keys,
            |#this, #arguments, #context| ::std::boxed::Box::pin(#pending),
        ) #blocking .returning(#own.output_schema())
    }
}

fn call(tool: &Tool<'_>) -> TokenStream {
    let (this, context) = (local("this"), local("context"));
    let receiver = tool.function.sig.receiver().map(|_| quote!(#this,));
    let inputs = tool.signature.inputs.iter().map(|input| match input {
        Input::Context { borrowed: true } => quote!(&#context),
        Input::Context { borrowed: false } => quote!(::core::clone::Clone::clone(&#context)),
        Input::Field(field) => {
            let value = arguments::place(tool, field);
            match field.passing {
                Passing::Moved => value,
                Passing::Borrowed => quote!(&#value),
                Passing::OptionBorrowed => {
                    quote!(#value.as_ref().map(::core::borrow::Borrow::borrow))
                }
            }
        }
    });
    let path = own_path(tool);
    quote!(#path(#receiver #(#inputs),*))
}

fn fallback(tool: &Tool<'_>, path: &ExprPath) -> TokenStream {
    let at = generated_for(path);
    let (private, own) = (private(at), own_description(tool, at));
    let checked = quote_spanned!(at=> #private::describe(&#path).behind(#own).answering_alike());
    match tool.sibling(path) {
        Some(method) => {
            let (builder, this) = (method_name(method), local("this"));
            quote!({ #checked; Self::#builder(#this) })
        }
        None => {
            let descriptor = descriptor::name(tool, tool.ident());
            quote_spanned!(at=> #checked.tool_behind::<#descriptor>())
        }
    }
}
