//! The grammar of one option: `name`, `name = value` or `name(entries)`.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, ExprPath, Ident, Lit, LitStr, Result, Token};

use crate::mistakes::{Mistakes, suggest};

pub(super) struct Entry {
    pub(super) name: Ident,
    pub(super) value: Value,
}

pub(super) enum Value {
    Absent,
    Assigned(Expr),
    Nested(TokenStream),
    Malformed(TokenStream),
}

/// Reads entries up to each comma, so that a mistake in one does not hide the next.
pub(super) fn entries(tokens: TokenStream, mistakes: &mut Mistakes) -> Vec<Entry> {
    let parser = |input: ParseStream<'_>| {
        let mut entries = Vec::new();
        while !input.is_empty() {
            if let Ok(name) = input.call(Ident::parse_any) {
                entries.push(Entry { name, value: value(input)? });
            } else {
                let message = "expected an option, such as `retry = 3`";
                mistakes.push(Error::new(input.span(), message));
                up_to_comma(input)?;
            }
            if input.parse::<Option<Token![,]>>()?.is_none() && !input.is_empty() {
                let message = "expected `,` before this option";
                mistakes.push(Error::new(input.span(), message));
            }
        }
        Ok(entries)
    };
    let entries = parser.parse2(tokens);
    mistakes.keep(entries).unwrap_or_default()
}

fn value(input: ParseStream<'_>) -> Result<Value> {
    let ends = |input: ParseStream<'_>| {
        input.is_empty() || input.peek(Token![,]) || input.peek(Ident) && input.peek2(Token![=])
    };
    let well_formed = |input: ParseStream<'_>| {
        if ends(input) {
            return Some(Value::Absent);
        }
        let value = match input.parse().ok()? {
            TokenTree::Punct(sign) if sign.as_char() == '=' => Value::Assigned(input.parse().ok()?),
            TokenTree::Group(group) if group.delimiter() == Delimiter::Parenthesis => {
                Value::Nested(group.stream())
            }
            _ => return None,
        };
        ends(input).then_some(value)
    };
    match well_formed(&input.fork()).and_then(|_| well_formed(input)) {
        Some(value) => Ok(value),
        None => up_to_comma(input).map(Value::Malformed),
    }
}

fn up_to_comma(input: ParseStream<'_>) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    while !input.is_empty() && !input.peek(Token![,]) {
        tokens.extend([input.parse::<TokenTree>()?]);
    }
    Ok(tokens)
}

/// Reads one entry's value, and answers a wrong form with an example of the right one.
pub(super) struct Reader<'a> {
    pub(super) entry: &'a Entry,
    pub(super) example: &'static str,
}

impl<'a> Reader<'a> {
    pub(super) fn malformed(&self) -> Error {
        let Entry { name, value } = self.entry;
        match value {
            Value::Assigned(expr) => self.malformed_at(expr),
            Value::Nested(rest) | Value::Malformed(rest) if !rest.is_empty() => {
                self.malformed_at(rest)
            }
            _ => self.malformed_at(name),
        }
    }

    fn malformed_at(&self, tokens: impl ToTokens) -> Error {
        let message = format!("malformed `{}`; write it as in `{}`", self.entry.name, self.example);
        Error::new_spanned(tokens, message)
    }

    pub(super) fn expr(&self) -> Result<&'a Expr> {
        match &self.entry.value {
            Value::Assigned(expr) => Ok(ungrouped(expr)),
            _ => Err(self.malformed()),
        }
    }

    fn literal(&self) -> Result<&'a Lit> {
        match self.expr()? {
            Expr::Lit(expr) => Ok(&expr.lit),
            _ => Err(self.malformed()),
        }
    }

    pub(super) fn string(&self) -> Result<&'a LitStr> {
        match self.literal()? {
            Lit::Str(text) => Ok(text),
            _ => Err(self.malformed()),
        }
    }

    pub(super) fn number<N: FromStr<Err: Display>>(&self) -> Result<N> {
        match self.literal()? {
            Lit::Int(number) if number.suffix().is_empty() => number.base10_parse(),
            _ => Err(self.malformed()),
        }
    }

    pub(super) fn flag(&self) -> Result<bool> {
        if let Value::Absent = self.entry.value {
            return Ok(true);
        }
        match self.literal()? {
            Lit::Bool(flag) => Ok(flag.value),
            _ => Err(self.malformed()),
        }
    }

    pub(super) fn duration(&self) -> Result<Duration> {
        self.parsed(resilience_rules::parse_duration)
    }

    pub(super) fn parsed<T, E: Display>(
        &self,
        parse: fn(&str) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let text = self.string()?;
        parse(&text.value()).map_err(|error| Error::new(text.span(), error))
    }

    /// The value, if it is a single word.
    pub(super) fn word(&self) -> Option<String> {
        Some(self.ident(self.expr().ok()?).ok()?.to_string())
    }

    /// The entries of `auto(..)`, which are none for a bare `auto`.
    pub(super) fn auto(&self) -> Option<TokenStream> {
        let (word, entries) = match self.expr().ok()? {
            Expr::Call(call) => (&*call.func, call.args.to_token_stream()),
            word => (word, TokenStream::new()),
        };
        (self.ident(word).ok()? == "auto").then_some(entries)
    }

    pub(super) fn path(&self) -> Result<ExprPath> {
        self.function(self.expr()?)
    }

    /// The items of `[a, b]`, or a lone `a`.
    pub(super) fn list<T>(&self, item: impl Fn(&Self, &Expr) -> Result<T>) -> Result<Vec<T>> {
        match self.expr()? {
            Expr::Array(list) if list.elems.is_empty() => Err(self.malformed()),
            Expr::Array(list) => {
                list.elems.iter().map(|expr| item(self, ungrouped(expr))).collect()
            }
            lone => Ok(vec![item(self, lone)?]),
        }
    }

    pub(super) fn function(&self, expr: &Expr) -> Result<ExprPath> {
        match expr {
            Expr::Path(path) => Ok(path.clone()),
            _ => Err(self.malformed_at(expr)),
        }
    }

    pub(super) fn ident(&self, expr: &Expr) -> Result<Ident> {
        self.function(expr)?.path.get_ident().cloned().ok_or_else(|| self.malformed_at(expr))
    }

    /// The one of `choices` that `expr` names.
    pub(super) fn choice<T: Copy>(
        &self,
        expr: &Expr,
        kind: &str,
        choices: &[(&str, T)],
    ) -> Result<T> {
        let word = self.ident(expr)?.to_string();
        let chosen = choices.iter().find(|(name, _)| *name == word);
        chosen.map(|&(_, choice)| choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            Error::new_spanned(expr, format!("unknown {kind} `{word}`; {}", suggest(&word, &names)))
        })
    }
}

/// Sees through the invisible brackets that `macro_rules!` puts around a fragment.
fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => ungrouped(&group.expr),
        other => other,
    }
}
