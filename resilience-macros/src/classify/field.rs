//! A field of a struct or a variant, as attributes name it.

use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::{Error, Fields, Ident, Member, Result, Type};

use crate::mistakes::suggest;

#[derive(Clone)]
pub(super) struct Field<'a> {
    pub(super) member: Member,
    /// The field's own name, or `_0`, `_1` and so on.
    pub(super) binding: Ident,
    pub(super) ty: &'a Type,
    pub(super) is_source: bool,
}

impl<'a> Field<'a> {
    pub(super) fn all(fields: &'a Fields) -> Vec<Self> {
        let field = |(field, member): (&'a syn::Field, Member)| Self {
            binding: match &member {
                Member::Named(name) => name.clone(),
                Member::Unnamed(index) => format_ident!("_{}", index.index),
            },
            ty: &field.ty,
            // As thiserror finds it.
            is_source: field.ident.as_ref().is_some_and(|name| name == "source")
                || field
                    .attrs
                    .iter()
                    .any(|attr| attr.path().is_ident("source") || attr.path().is_ident("from")),
            member,
        };
        fields.iter().zip(fields.members()).map(field).collect()
    }

    /// The field that an attribute calls `name`, which is a number in a tuple.
    pub(super) fn named(name: &str, fields: &[Self], blamed: impl ToTokens) -> Result<Self> {
        let names: Vec<_> = fields.iter().map(Self::name).collect();
        let found = names.iter().position(|field| field == name).map(|index| fields[index].clone());
        found.ok_or_else(|| {
            let advice = match names.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
                [] => "there are no fields here".to_owned(),
                names => suggest(name, names),
            };
            Error::new_spanned(blamed, format!("no field is named `{name}`; {advice}"))
        })
    }

    pub(super) fn name(&self) -> String {
        match &self.member {
            Member::Named(name) => name.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        }
    }
}

/// By Rust's naming, such a word is a constant in scope, and not a misspelt field.
pub(super) fn is_constant(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}
