//! Reads an annotated function into a [`Tool`].

mod docs;
mod entry;
mod notes;
mod options;
mod parameter;
mod signature;

use proc_macro2::{Span, TokenStream};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, ExprPath, Ident, ItemImpl, Visibility};

pub(crate) use self::docs::Text;
pub(crate) use self::notes::{Literal, Note};
pub(crate) use self::options::{Hooks, OnError, Stated};
pub(crate) use self::parameter::{Encoding, Field, Input, Passing};
pub(crate) use self::signature::Signature;
use super::types;
use crate::mistakes::Mistakes;

/// A function as it was written. Its body is left to rustc, which reads it faster.
pub(crate) struct Function {
    pub(crate) attrs: Vec<Attribute>,
    pub(crate) vis: Visibility,
    pub(crate) sig: syn::Signature,
    pub(crate) body: TokenStream,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        Ok(Self {
            attrs: input.call(Attribute::parse_outer)?,
            vis: input.parse()?,
            sig: input.parse()?,
            body: input.parse()?,
        })
    }
}

/// Everything that is known about one tool.
pub(crate) struct Tool<'a> {
    /// Without the attributes of its parameters that belong to serde and schemars.
    pub(crate) function: Function,
    /// The `#[tools]` block around a method.
    pub(crate) block: Option<&'a ItemImpl>,
    pub(crate) stated: Stated,
    pub(crate) description: Text,
    pub(crate) signature: Signature,
    /// Where to warn, and of what. The checks fill it in.
    pub(crate) warning: Option<(Span, String)>,
}

impl<'a> Tool<'a> {
    pub(crate) fn read(
        options: TokenStream,
        mut function: Function,
        block: Option<&'a ItemImpl>,
        mistakes: &mut Mistakes,
    ) -> Self {
        let mut stated = Stated::read(options, &function.sig.ident, mistakes);
        let description = stated.description.take().unwrap_or_else(|| docs::read(&function.attrs));
        stated.options.description = description.to_string();
        let signature = Signature::read(&mut function.sig, block, mistakes);
        Self { function, block, stated, description, signature, warning: None }
    }

    pub(crate) fn ident(&self) -> &Ident {
        &self.function.sig.ident
    }

    /// Whether it is a plain `fn`, which runs on the blocking pool.
    pub(crate) fn is_plain(&self) -> bool {
        self.function.sig.asyncness.is_none()
    }

    /// The `#[cfg]` attributes, which rustc has not yet applied inside an `impl` block.
    pub(crate) fn conditions(&self) -> Vec<&Attribute> {
        self.function.attrs.iter().filter(|attr| attr.path().is_ident("cfg")).collect()
    }

    /// The method that `path` names, if it is one of this tool's own type.
    pub(crate) fn sibling<'p>(&self, path: &'p ExprPath) -> Option<&'p Ident> {
        let own_type = types::last_segment(&self.block?.self_ty).map(|segment| &segment.ident);
        let [owner, method] = Vec::from_iter(&path.path.segments)[..] else { return None };
        (owner.ident == "Self" || own_type == Some(&owner.ident)).then_some(&method.ident)
    }
}
