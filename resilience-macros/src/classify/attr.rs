//! The options between the brackets of `#[classify(..)]`.

use proc_macro2::TokenTree;
use resilience_rules::Signal;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Expr, ExprPath, Ident, LitStr, Result, Token};

use crate::mistakes::{Mistakes, suggest};

const OPTIONS: &[&str] = &["transparent", "with", "hint", "retry_after", "refused"];

#[derive(Clone)]
pub(super) enum Class {
    Signal(Signal),
    Transparent,
    With(ExprPath),
}

#[derive(Clone, Default)]
pub(super) struct Stated {
    pub(super) class: Option<(Ident, Class)>,
    pub(super) hint: Option<LitStr>,
    pub(super) wait: Option<Expr>,
    pub(super) refused: Option<Ident>,
    /// An option could not be read, and it may have been the class.
    pub(super) is_damaged: bool,
}

impl Stated {
    pub(super) fn read(attrs: &[Attribute], mistakes: &mut Mistakes) -> Self {
        let mut stated = Self::default();
        for attr in attrs.iter().filter(|attr| is_ours(attr)) {
            let result = attr.parse_args_with(|input: ParseStream<'_>| {
                while !input.is_empty() {
                    if mistakes.keep(stated.read_option(input)).is_none() {
                        stated.is_damaged = true;
                        skip_option(input)?;
                    }
                    input.parse::<Option<Token![,]>>()?;
                }
                Ok(())
            });
            stated.is_damaged |= mistakes.keep(result).is_none();
        }
        stated
    }

    fn read_option(&mut self, input: ParseStream<'_>) -> Result<()> {
        let key = Ident::parse_any(input)?;
        match &*key.to_string() {
            "hint" => once(&mut self.hint, value(input, &key, r#""Try another name.""#)?, &key),
            "retry_after" => once(&mut self.wait, value(input, &key, "field")?, &key),
            "refused" => once(&mut self.refused, key.clone(), &key),
            "transparent" => self.set_class(&key, Class::Transparent),
            "with" => self.set_class(&key, Class::With(value(input, &key, "my_function")?)),
            name => self
                .set_class(&key, Class::Signal(Signal::named(name).ok_or_else(|| unknown(&key))?)),
        }?;
        match input.is_empty() || input.peek(Token![,]) {
            true => Ok(()),
            false => Err(input.error(format!("expected `,` after `{key}`"))),
        }
    }

    fn set_class(&mut self, key: &Ident, class: Class) -> Result<()> {
        if let Some((first, _)) = &self.class {
            return Err(Error::new(key.span(), format!("this is already classified by `{first}`")));
        }
        self.class = Some((key.clone(), class));
        Ok(())
    }

    /// A variant with no class of its own takes the type's, with the options that it does not restate.
    pub(super) fn or(self, default: &Self) -> Self {
        if self.class.is_some() {
            return self;
        }
        let default = default.clone();
        Self {
            class: default.class,
            hint: self.hint.or(default.hint),
            wait: self.wait.or(default.wait),
            refused: self.refused.or(default.refused),
            is_damaged: self.is_damaged || default.is_damaged,
        }
    }
}

pub(super) fn is_ours(attr: &Attribute) -> bool {
    attr.path().is_ident("classify")
}

fn value<T: Parse>(input: ParseStream<'_>, key: &Ident, example: &str) -> Result<T> {
    let value = input.parse::<Token![=]>().and_then(|_| input.parse());
    value
        .map_err(|_| Error::new(key.span(), format!("expected a value, as in `{key} = {example}`")))
}

fn once<T>(slot: &mut Option<T>, value: T, key: &Ident) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(Error::new(key.span(), format!("`{key}` is stated twice"))),
        None => Ok(()),
    }
}

fn unknown(key: &Ident) -> Error {
    let signals = Signal::ALL.iter().map(|signal| signal.as_str());
    let choices: Vec<_> = signals.chain(OPTIONS.iter().copied()).collect();
    let advice = match &*key.to_string() {
        "default" | "signal" => "write the signal alone, as in `#[classify(transient)]`".to_owned(),
        "wait" => "did you mean `retry_after`?".to_owned(),
        name => suggest(name, &choices),
    };
    Error::new(key.span(), format!("`{key}` is not a signal or an option; {advice}"))
}

fn skip_option(input: ParseStream<'_>) -> Result<()> {
    while !input.is_empty() && !input.peek(Token![,]) {
        input.parse::<TokenTree>()?;
    }
    Ok(())
}
