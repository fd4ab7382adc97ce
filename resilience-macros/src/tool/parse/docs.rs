//! A tool's description.

use std::fmt;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Expr, ExprLit, Lit};

pub(crate) enum Text {
    Literal(String),
    /// An expression such as `include_str!(..)`, whose value only rustc knows.
    Computed(TokenStream),
}

impl From<&Expr> for Text {
    fn from(expr: &Expr) -> Self {
        match expr {
            Expr::Group(group) => Self::from(&*group.expr),
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Self::Literal(text.value()),
            other => Self::Computed(other.to_token_stream()),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(text) => text.fmt(f),
            Self::Computed(expr) => expr.fmt(f),
        }
    }
}

impl ToTokens for Text {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Literal(text) => text.to_tokens(tokens),
            Self::Computed(expr) => expr.to_tokens(tokens),
        }
    }
}

/// The doc comment among `attrs`, without its margin.
pub(super) fn read(attrs: &[Attribute]) -> Text {
    let pieces: Vec<_> = (attrs.iter())
        .filter(|attr| attr.path().is_ident("doc"))
        .filter_map(|attr| Some(Text::from(&attr.meta.require_name_value().ok()?.value)))
        .collect();
    if pieces.iter().any(|piece| matches!(piece, Text::Computed(_))) {
        return Text::Computed(quote!(::core::concat!(#(#pieces, "\n"),*).trim()));
    }
    let pieces: Vec<_> = pieces.iter().map(|piece| without_stars(piece.to_string())).collect();
    Text::Literal(unindent(&pieces.join("\n")))
}

/// Removes the column of stars that a `/** .. */` comment may have.
fn without_stars(piece: String) -> String {
    let Some((first, rest)) = piece.trim_end().split_once('\n') else { return piece };
    let rest = rest.lines().map(|line| line.trim_start().strip_prefix('*'));
    let lines: Option<Vec<_>> = [Some(first)].into_iter().chain(rest).collect();
    lines.map_or_else(|| piece.clone(), |lines| lines.join("\n"))
}

fn unindent(text: &str) -> String {
    let indent = |line: &str| line.find(|letter| !matches!(letter, ' ' | '\t'));
    let margin = text.lines().filter_map(indent).min().unwrap_or(0);
    let lines: Vec<_> = text.lines().map(|line| line.get(margin..).unwrap_or("")).collect();
    lines.join("\n").trim().to_owned()
}
