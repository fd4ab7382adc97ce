//! What a tool takes and returns.

use syn::{FnArg, GenericParam, ItemImpl, Receiver, ReceiverKind, ReturnType, Safety, Type};

use super::{Field, Input};
use crate::mistakes::Mistakes;
use crate::tool::types;

/// The run-time crate implements its traits for functions of up to this many parameters.
const MOST_PARAMETERS: usize = 24;

pub(crate) struct Signature {
    /// The parameters in order, without `self`.
    pub(crate) inputs: Vec<Input>,
    pub(crate) output: Type,
    /// The first reason why no tool can have this signature.
    pub(crate) flaw: Option<syn::Error>,
}

impl Signature {
    pub(super) fn read(
        sig: &mut syn::Signature,
        block: Option<&ItemImpl>,
        others: &mut Mistakes,
    ) -> Self {
        let mut flaws = Mistakes::default();
        let mistakes = &mut flaws;
        check_qualifiers(sig, mistakes);

        let mut inputs = Vec::new();
        for input in &mut sig.inputs {
            match input {
                FnArg::Receiver(receiver) => check_receiver(receiver, block, mistakes),
                FnArg::Typed(typed) => inputs.extend(mistakes.keep(Input::read(typed, block))),
            }
        }
        let output = match &sig.output {
            ReturnType::Type(_, output) => (**output).clone(),
            ReturnType::Default => syn::parse_quote_spanned!(sig.ident.span()=> ()),
        };
        if types::borrows(&output) {
            mistakes
                .at(&output, "a result outlives its call; return an owned type, such as `String`");
        }

        let signature = Self { inputs, output, flaw: None };
        signature.check_names(mistakes);
        Self { flaw: flaws.keep_first(others), ..signature }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> + Clone {
        self.inputs.iter().filter_map(|input| match input {
            Input::Field(field) => Some(&**field),
            Input::Context { .. } => None,
        })
    }

    /// Whether the attributes of any parameter need the derives of serde and schemars.
    pub(crate) fn needs_derives(&self) -> bool {
        self.fields().any(|field| field.notes.is_none())
    }

    pub(crate) fn takes_context(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input, Input::Context { .. }))
    }

    fn check_names(&self, mistakes: &mut Mistakes) {
        let properties = self.fields().filter(|field| field.is_property());
        for (index, field) in properties.clone().enumerate() {
            if properties.clone().take(index).any(|earlier| earlier.name == field.name) {
                let message = format!("two parameters are named {:?}; rename one", field.name);
                mistakes.at(&field.ident, message);
            }
        }
    }
}

fn check_qualifiers(sig: &syn::Signature, mistakes: &mut Mistakes) {
    if let Safety::Unsafe(keyword) = &sig.safety {
        mistakes.at(keyword, "a model cannot uphold a safety contract; remove `unsafe`");
    }
    let mut generics = sig.generics.params.iter();
    if let Some(generic) = generics.find(|generic| !matches!(generic, GenericParam::Lifetime(_))) {
        mistakes
            .at(generic, "a tool has one schema, so it cannot be generic; name a concrete type");
    }
    if let Some(excess) = sig.inputs.iter().nth(MOST_PARAMETERS) {
        let message =
            format!("a tool takes at most {MOST_PARAMETERS} parameters; group some in a struct");
        mistakes.at(excess, message);
    }
}

fn check_receiver(receiver: &Receiver, block: Option<&ItemImpl>, mistakes: &mut Mistakes) {
    if block.is_none() {
        mistakes
            .at(receiver, "a method can only be a tool if its `impl` block has `#[tools]`; add it");
    } else if !matches!(receiver.kind, ReceiverKind::Reference(_, _, None)) {
        mistakes.at(
            receiver,
            "calls of a tool overlap, so it takes `&self`; keep what changes in a `Mutex`",
        );
    }
}
