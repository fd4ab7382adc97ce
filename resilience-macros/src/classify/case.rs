//! A struct or one variant, with its options resolved against its fields.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use resilience_rules::{Signal, parse_duration};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Expr, ExprLit, ExprPath, Fields, Ident, Lit, Result};

use super::attr::{self, Class, Stated};
use super::field::{Field, is_constant};
use super::hint::Hint;
use crate::mistakes::Mistakes;

pub(super) struct Case<'a> {
    /// `Self` or `Self::Variant`.
    pub(super) path: TokenStream,
    pub(super) fields: Vec<Field<'a>>,
    pub(super) source: Source<'a>,
    pub(super) hint: Option<Hint<'a>>,
    pub(super) wait: Option<Wait>,
    pub(super) refused: bool,
}

/// Where the signal comes from.
pub(super) enum Source<'a> {
    Signal(Signal),
    Field(Field<'a>),
    FunctionOfSelf(ExprPath),
    FunctionOfFields(ExprPath),
}

pub(super) enum Wait {
    Fixed(Duration),
    Computed(TokenStream),
}

pub(super) fn all<'a>(input: &'a DeriveInput, mistakes: &mut Mistakes) -> Vec<Case<'a>> {
    let default = Stated::read(&input.attrs, mistakes);
    let mut read = |path, name, attrs: &[_], fields| {
        let own = Stated::read(attrs, mistakes);
        let has_own_class = own.class.is_some();
        Case::read(path, name, fields, own.or(&default), has_own_class, mistakes)
    };
    match &input.data {
        Data::Struct(data) => Vec::from_iter(read(quote!(Self), &input.ident, &[], &data.fields)),
        Data::Enum(data) => (data.variants.iter())
            .filter_map(|variant| {
                let name = &variant.ident;
                read(quote!(Self::#name), name, &variant.attrs, &variant.fields)
            })
            .collect(),
        Data::Union(data) => {
            mistakes.at(data.union_token, "`Classify` is derived for enums and structs");
            Vec::new()
        }
    }
}

impl<'a> Case<'a> {
    fn read(
        path: TokenStream,
        name: &Ident,
        fields: &'a Fields,
        stated: Stated,
        has_own_class: bool,
        mistakes: &mut Mistakes,
    ) -> Option<Self> {
        for attr in fields.iter().flat_map(|field| &field.attrs).filter(|attr| attr::is_ours(attr))
        {
            mistakes.at(
                attr,
                format!("`#[classify]` belongs on `{name}`, where it can name this field"),
            );
        }
        let fields = Field::all(fields);
        let source = match stated.class {
            Some((_, Class::Signal(signal))) => Some(Source::Signal(signal)),
            Some((_, Class::With(function))) if has_own_class => {
                Some(Source::FunctionOfFields(function))
            }
            Some((_, Class::With(function))) => Some(Source::FunctionOfSelf(function)),
            Some((key, Class::Transparent)) => {
                let blamed = if has_own_class { &key } else { name };
                mistakes.keep(inner_error(&fields, blamed)).map(Source::Field)
            }
            None if stated.is_damaged => None,
            None => {
                let advice =
                    "add one such as `#[classify(transient)]` to it, or to the type as a default";
                mistakes.at(name, format!("`{name}` has no class; {advice}"));
                None
            }
        };
        let hint = stated.hint.map(|hint| Hint::read(&hint, &fields, mistakes));
        let wait = stated.wait.and_then(|wait| mistakes.keep(Wait::read(&wait, &fields)));
        Some(Self { path, fields, source: source?, hint, wait, refused: stated.refused.is_some() })
    }
}

fn inner_error<'a>(fields: &[Field<'a>], blamed: &Ident) -> Result<Field<'a>> {
    let inner = fields.iter().find(|field| fields.len() == 1 || field.is_source);
    let message = "`transparent` needs a single field, or one marked `#[source]` or `#[from]`";
    inner.cloned().ok_or_else(|| Error::new(blamed.span(), message))
}

impl Wait {
    fn read(wait: &Expr, fields: &[Field<'_>]) -> Result<Self> {
        let field = match wait {
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
                let fixed = parse_duration(&text.value());
                return fixed.map(Self::Fixed).map_err(|error| Error::new(text.span(), error));
            }
            Expr::Lit(ExprLit { lit: Lit::Int(index), .. }) => {
                let index = index.to_string();
                if fields.iter().all(|field| field.name() != index) {
                    let message =
                        format!(r#"there is no field {index}; a fixed wait is written "{index}s""#);
                    return Err(Error::new_spanned(wait, message));
                }
                Some(index)
            }
            Expr::Path(name) => name.path.get_ident().map(|name| name.unraw().to_string()),
            _ => None,
        };
        Ok(Self::Computed(match field.filter(|name| !is_constant(name)) {
            Some(name) => Field::named(&name, fields, wait)?.binding.into_token_stream(),
            None => wait.into_token_stream(),
        }))
    }
}
