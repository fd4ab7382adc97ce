//! One parameter of a tool.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Error, ExprPath, Ident, ItemImpl, Pat, PatType, Result, Type};

use super::notes::{self, Note, nested, string};
use crate::runtime;
use crate::tool::types;

/// The attributes that describe a parameter's JSON, and so move to the struct of arguments.
const FIELD_ATTRIBUTES: [&str; 5] = ["doc", "serde", "schemars", "validate", "garde"];

const OF_READING: [&str; 6] =
    ["default", "with", "deserialize_with", "flatten", "skip", "skip_deserializing"];

pub(crate) enum Input {
    Context { borrowed: bool },
    Field(Box<Field>),
}

/// A parameter that the model fills in.
pub(crate) struct Field {
    pub(crate) ident: Ident,
    pub(crate) attrs: Vec<Attribute>,
    pub(crate) declared: Type,
    /// The type that is read from JSON: `String` for `&str`.
    pub(crate) owned: TokenStream,
    pub(crate) passing: Passing,
    /// The name as the model spells it.
    pub(crate) name: String,
    pub(crate) encoding: Encoding,
    /// The serde attributes that change which JSON gives which value, for comparing two tools.
    pub(crate) reading: BTreeSet<String>,
    /// Whether an attribute replaces the type's own `Deserialize` or `JsonSchema`.
    pub(crate) customised: bool,
    /// The attributes as data, unless they need the derives.
    pub(crate) notes: Option<Vec<Note>>,
}

/// How the owned value becomes the declared one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passing {
    Moved,
    Borrowed,
    OptionBorrowed,
}

pub(crate) enum Encoding {
    Plain,
    With(ExprPath),
    Flattened,
    Skipped,
}

impl Input {
    /// Also takes the field attributes off `parameter`, where rustc would refuse them.
    pub(super) fn read(parameter: &mut PatType, block: Option<&ItemImpl>) -> Result<Self> {
        let of_field =
            |attr: &mut Attribute| FIELD_ATTRIBUTES.iter().any(|name| attr.path().is_ident(name));
        let attrs: Vec<_> = parameter.attrs.extract_if(.., of_field).collect();
        let PatType { pat, ty, .. } = &*parameter;

        if let Some(cfg) = parameter.attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
            return Err(Error::new_spanned(
                cfg,
                "put `#[cfg]` on the whole tool, not on a parameter",
            ));
        }
        match types::bare(ty) {
            Type::Reference(reference) if reference.mutability.is_some() => {
                let message = "a tool cannot take `&mut`; take the value, or keep state in `&self`";
                return Err(Error::new_spanned(ty, message));
            }
            Type::Reference(reference) if is_context(&reference.elem) => {
                return Ok(Self::Context { borrowed: true });
            }
            ty if is_context(ty) => return Ok(Self::Context { borrowed: false }),
            _ => {}
        }
        let Pat::Ident(binding) = &**pat else {
            let message = "the model needs a name for this parameter; write `name: Type`";
            return Err(Error::new_spanned(pat, message));
        };
        let (owned, passing) = owned(ty);
        refuse_unreadable(ty, &owned, block)?;

        let mut field = Field {
            ident: binding.ident.clone(),
            name: binding.ident.unraw().to_string(),
            declared: (**ty).clone(),
            owned: types::with_lifetime(owned, "static"),
            passing,
            encoding: Encoding::Plain,
            reading: BTreeSet::new(),
            customised: false,
            notes: notes::read(&attrs),
            attrs: Vec::new(),
        };
        attrs.iter().try_for_each(|attr| field.note(attr))?;
        Ok(Self::Field(Box::new(Field { attrs, ..field })))
    }
}

impl Field {
    /// Whether its spelling shows that every call has it. An alias may hide an `Option`.
    pub(crate) fn is_surely_required(&self) -> bool {
        let ty = match types::bare(&self.declared) {
            Type::Reference(reference) => &reference.elem,
            ty => ty,
        };
        // An attribute that needs the derives may be a `default`.
        self.notes.is_some() && types::is_scalar(ty)
    }

    /// Notes what `attr` changes about the JSON. Judging it is left to serde and schemars.
    fn note(&mut self, attr: &Attribute) -> Result<()> {
        let of_serde = attr.path().is_ident("serde");
        if !of_serde && !attr.path().is_ident("schemars") {
            return Ok(());
        }
        for meta in nested(&attr.meta) {
            let word = meta.path().get_ident().map(Ident::to_string).unwrap_or_default();
            self.customised |=
                word.ends_with("with") || word == "skip" || word == "skip_deserializing";
            if of_serde && OF_READING.contains(&word.as_str()) {
                // Tools in different modules reach one function by different paths.
                let path = string(&meta).unwrap_or_default();
                self.reading
                    .insert(format!("{word} {}", path.rsplit("::").next().unwrap_or_default()));
            }
            match word.as_str() {
                "rename" if of_serde => {
                    let sides = nested(&meta);
                    let side = sides.iter().find(|side| side.path().is_ident("deserialize"));
                    if let Some(name) = string(side.unwrap_or(&meta)) {
                        self.name = name;
                    }
                }
                "with" | "serialize_with" if of_serde => {
                    let suffix = if word == "with" { "::serialize" } else { "" };
                    if let Some(path) = string(&meta) {
                        let path = syn::LitStr::new(&format!("{path}{suffix}"), meta.span());
                        self.encoding = Encoding::With(path.parse()?);
                    }
                }
                "flatten" => self.encoding = Encoding::Flattened,
                "skip" | "skip_deserializing" if of_serde => self.encoding = Encoding::Skipped,
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether the arguments have a property called [`name`](Self::name).
    pub(crate) fn is_property(&self) -> bool {
        matches!(self.encoding, Encoding::Plain | Encoding::With(_))
    }
}

/// `Context` or `resilience::Context`. Under any other path, it is a type of the user's own.
fn is_context(ty: &Type) -> bool {
    let Type::Path(ty) = types::bare(ty) else { return false };
    match Vec::from_iter(&ty.path.segments)[..] {
        [name] => name.ident == "Context",
        [root, name] => name.ident == "Context" && root.ident == runtime::crate_name(),
        _ => false,
    }
}

fn owned(ty: &Type) -> (TokenStream, Passing) {
    if let Type::Reference(reference) = types::bare(ty) {
        return (owner_of(&reference.elem), Passing::Borrowed);
    }
    if let Some(Type::Reference(reference)) = types::optional(ty).map(types::bare)
        && reference.mutability.is_none()
    {
        let owner = owner_of(&reference.elem);
        return (
            quote_spanned!(ty.span()=> ::core::option::Option<#owner>),
            Passing::OptionBorrowed,
        );
    }
    (ty.to_token_stream(), Passing::Moved)
}

fn owner_of(borrowed: &Type) -> TokenStream {
    if let Type::Slice(slice) = types::bare(borrowed) {
        let item = &slice.elem;
        return quote_spanned!(borrowed.span()=> ::std::vec::Vec<#item>);
    }
    match types::last_segment(borrowed) {
        Some(name) if name.ident == "str" => quote!(::std::string::String),
        // Another crate's `Path` may be sized, and then it is its own owner.
        Some(name) if name.ident == "Path" => quote!(<#borrowed as ::std::borrow::ToOwned>::Owned),
        _ => borrowed.to_token_stream(),
    }
}

fn refuse_unreadable(ty: &Type, owned: &TokenStream, block: Option<&ItemImpl>) -> Result<()> {
    let message = if types::is_opaque(ty) {
        "a tool has one schema, so it cannot be generic; name a concrete type".to_owned()
    } else if let Some(word) = types::word_of_block(ty, block) {
        format!("a tool has one schema, so it cannot depend on `{word}`; name a concrete type")
    } else if types::has_reference(owned) {
        "a reference this deep cannot be read from JSON; use an owned type, such as `String`"
            .to_owned()
    } else {
        return Ok(());
    };
    Err(Error::new_spanned(ty, message))
}
