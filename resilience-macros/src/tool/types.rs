//! What can be told about a type from its spelling.

use std::mem;

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{GenericArgument, ItemImpl, PathArguments, PathSegment, Type};

/// Sees through parentheses, and the invisible ones that `macro_rules!` puts around a fragment.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        other => other,
    }
}

pub(crate) fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match bare(ty) {
        Type::Path(ty) => ty.path.segments.last(),
        _ => None,
    }
}

/// The `T` of `Option<T>`.
pub(crate) fn optional(ty: &Type) -> Option<&Type> {
    let segment = last_segment(ty).filter(|segment| segment.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    match arguments.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

/// Whether `ty` is a string, an integer or a `bool`.
pub(crate) fn is_scalar(ty: &Type) -> bool {
    const SCALARS: &str =
        "String str char bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize";
    last_segment(ty).is_some_and(|segment| SCALARS.split(' ').any(|name| segment.ident == name))
}

/// Every token of `ty`, at any depth.
pub(crate) fn leaves(ty: impl ToTokens) -> Vec<TokenTree> {
    let leaves_of = |token| match token {
        TokenTree::Group(group) => leaves(group.stream()),
        leaf => vec![leaf],
    };
    ty.into_token_stream().into_iter().flat_map(leaves_of).collect()
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

pub(crate) fn has_reference(ty: impl ToTokens) -> bool {
    leaves(ty).iter().any(|token| is_sign(token, '&'))
}

/// Whether `ty` shows a lifetime other than `'static`.
pub(crate) fn borrows(ty: &Type) -> bool {
    leaves(ty).windows(2).any(|pair| {
        is_sign(&pair[0], '&') && !is_sign(&pair[1], '\'')
            || is_sign(&pair[0], '\'') && pair[1].to_string() != "static"
    })
}

pub(crate) fn is_opaque(ty: &Type) -> bool {
    leaves(ty).iter().any(|token| matches!(token, TokenTree::Ident(word) if word == "impl"))
}

/// The first word of `ty` that means nothing outside `block`: `Self` or one of its generics.
pub(crate) fn word_of_block(ty: &Type, block: Option<&ItemImpl>) -> Option<Ident> {
    let generics = &block?.generics;
    let types = generics.type_params().map(|generic| &generic.ident);
    let words: Vec<_> =
        types.chain(generics.const_params().map(|generic| &generic.ident)).collect();
    leaves(ty).into_iter().find_map(|token| match token {
        TokenTree::Ident(word) if word == "Self" || words.contains(&&word) => Some(word),
        _ => None,
    })
}

/// `ty` with every lifetime that it names replaced by `'lifetime`.
pub(crate) fn with_lifetime(ty: impl ToTokens, lifetime: &str) -> TokenStream {
    let mut after_quote = false;
    rewrite(ty.into_token_stream(), &mut |token| {
        if mem::replace(&mut after_quote, is_sign(token, '\'')) {
            *token = Ident::new(lifetime, token.span()).into();
        }
    })
}

/// `ty` with the same meaning, but with its errors shown at `at`.
pub(crate) fn located_at(ty: TokenStream, at: Span) -> TokenStream {
    rewrite(ty, &mut |token| token.set_span(token.span().located_at(at)))
}

fn rewrite(tokens: TokenStream, edit: &mut dyn FnMut(&mut TokenTree)) -> TokenStream {
    let rewrite_one = |mut token| {
        if let TokenTree::Group(old) = &token {
            let mut new = Group::new(old.delimiter(), rewrite(old.stream(), edit));
            new.set_span(old.span());
            token = new.into();
        }
        edit(&mut token);
        token
    };
    tokens.into_iter().map(rewrite_one).collect()
}
