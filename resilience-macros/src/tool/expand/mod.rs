//! Emits the function, a descriptor, the checks and one call of the run-time builder.

mod arguments;
mod build;
mod descriptor;
mod function;
mod hooks;
mod instrument;
mod policy;
mod registration;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{ItemImpl, parse_quote};

use super::parse::Tool;
use crate::runtime::{generated, generated_for, local, local_at, private};

pub(super) fn free_function(tool: &Tool<'_>) -> TokenStream {
    let function = function::expand(tool);
    if tool.signature.flaw.is_some() {
        return function;
    }
    let private = private(Span::call_site());
    let (name, descriptor) = (descriptor::name(tool, tool.ident()), descriptor::expand(tool));
    let build = build::expand(tool);
    let registration = registration::expand(tool);
    quote! {
        #function
        #descriptor
        #registration
        impl #private::Free for #name {
            #[allow(deprecated)]
            fn tool() -> #private::Tool {
                #build
            }
        }
    }
}

/// `block` holds the items that are not `tools`.
pub(super) fn block(block: &ItemImpl, tools: &[Tool<'_>]) -> TokenStream {
    let ItemImpl { attrs, generics, self_ty, items, .. } = block;
    let private = private(Span::call_site());
    let (impl_generics, _, bounds) = generics.split_for_impl();
    let functions = tools.iter().map(function::expand);

    let tools: Vec<_> = tools.iter().filter(|tool| tool.signature.flaw.is_none()).collect();
    let descriptors = tools.iter().copied().map(descriptor::expand);
    let registrations = tools.iter().copied().filter_map(registration::expand);
    let conditions: Vec<_> = tools.iter().map(|tool| tool.conditions()).collect();
    let names = tools.iter().map(|tool| &tool.stated.options.name);
    let builders: Vec<_> = tools.iter().map(|tool| build::method_name(tool.ident())).collect();
    let builds = tools.iter().copied().map(build::expand);

    let mut shareable = generics.clone();
    if !generics.params.is_empty() {
        let bound = parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static);
        shareable.make_where_clause().predicates.push(bound);
    }
    let (shareable, this) = (&shareable.where_clause, local("this"));
    let attrs =
        attrs.iter().map(|attr| syn::Attribute { style: syn::AttrStyle::Outer, ..attr.clone() });

    quote! {
        #(#attrs)*
        impl #impl_generics #self_ty #bounds {
            #(#items)*
            #(#functions)*
        }

        #(#descriptors)*
        #(#registrations)*

        #[allow(deprecated, non_snake_case, unused_variables, unreachable_pub)]
        const _: () = {
            pub enum __Names {}

            impl #private::Names for __Names {
                const NAMES: &'static [&'static str] = &[#(#(#conditions)* #names),*];
            }

            impl #impl_generics #self_ty #shareable {
                #(
                    #(#conditions)*
                    fn #builders(#this: &::std::sync::Arc<Self>) -> #private::Tool {
                        #builds
                    }
                )*
            }

            impl #impl_generics #private::Tools for #self_ty #shareable {
                type Names = __Names;

                fn tools(#this: &::std::sync::Arc<Self>) -> ::std::vec::Vec<#private::Tool> {
                    ::std::vec::Vec::from([#(#(#conditions)* Self::#builders(#this)),*])
                }
            }
        };
    }
}

/// `#[tools]` removes the marks, so this keeps an import of `tool` from being reported as unused.
pub(super) fn mention_of_mark() -> TokenStream {
    let private = private(Span::call_site());
    quote! {
        #[allow(unused_imports)]
        const _: () = {
            use self::*;
            use #private::mark::*;
            use tool as _;
        };
    }
}
