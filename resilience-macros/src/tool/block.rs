//! `#[tools]`: the `#[tool]` methods of one `impl` block.

use std::mem;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Error, ImplItem, ImplItemFn, ItemImpl, Meta};

use super::parse::{Function, Tool};
use super::{check, expand};
use crate::mistakes::Mistakes;

pub(crate) fn tools(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut mistakes = Mistakes::default();
    if !options.is_empty() {
        mistakes
            .at(options, "`#[tools]` takes no options; put them on each method's `#[tool(..)]`");
    }
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        let message = "`#[tools]` goes on an `impl` block; a function takes `#[tool]`";
        mistakes.push(Error::new(Span::call_site(), message));
        return quote!(#mistakes #item);
    };

    let mention = block.items.iter().any(has_bare_mark).then(expand::mention_of_mark);
    let marked = take_marked_methods(&mut block, &mut mistakes);
    if marked.is_empty() {
        mistakes.at(&block.self_ty, "this block has no tools; mark each tool's method `#[tool]`");
    }
    if let Some((name, _)) = block.trait_.take() {
        mistakes.at(
            name,
            "`#[tools]` needs an inherent block; write `impl Type` and call the trait from it",
        );
    }

    let names: Vec<_> = marked.iter().map(|(_, function)| function.sig.ident.clone()).collect();
    let mut tools: Vec<Tool<'_>> = Vec::new();
    for (options, function) in marked {
        let mut tool = Tool::read(options, function, Some(&block), &mut mistakes);
        check::check(&mut tool, &mut mistakes);
        check::check_sibling_fallbacks(&mut tool, &names, &mut mistakes);
        check::check_sibling_names(&mut tool, &tools, &mut mistakes);
        tools.push(tool);
    }
    let expansion = expand::block(&block, &tools);
    quote!(#mistakes #expansion #mention)
}

/// Moves the `#[tool]` methods out of `block`, each with its options.
fn take_marked_methods(
    block: &mut ItemImpl,
    mistakes: &mut Mistakes,
) -> Vec<(TokenStream, Function)> {
    let mut marked = Vec::new();
    for item in mem::take(&mut block.items) {
        match item {
            ImplItem::Fn(method) if method.attrs.iter().any(is_mark) => {
                let ImplItemFn { mut attrs, vis, sig, block, .. } = method;
                let options = options(attrs.extract_if(.., |attr| is_mark(attr)), mistakes);
                marked.push((options, Function { attrs, vis, sig, body: block.to_token_stream() }));
            }
            other => block.items.push(other),
        }
    }
    marked
}

fn is_mark(attr: &Attribute) -> bool {
    attr.path().segments.last().is_some_and(|segment| segment.ident == "tool")
}

fn has_bare_mark(item: &ImplItem) -> bool {
    matches!(item, ImplItem::Fn(method) if method.attrs.iter().any(|attr| attr.path().is_ident("tool")))
}

fn options(marks: impl Iterator<Item = Attribute>, mistakes: &mut Mistakes) -> TokenStream {
    let mut options = TokenStream::new();
    for (index, mark) in marks.enumerate() {
        match &mark.meta {
            _ if index > 0 => mistakes.at(mark, "`#[tool]` is given twice; merge the two"),
            Meta::Path(_) => {}
            Meta::List(list) => options = list.tokens.clone(),
            Meta::NameValue(_) => mistakes.at(mark, "write the options as in `#[tool(retry = 3)]`"),
        }
    }
    options
}
