//! The options that name functions. Each error points at the name.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{ExprPath, Ident};

use super::{arguments, descriptor, generated_for, local, local_at, private};
use crate::tool::parse::{Hooks, Input, OnError, Tool};

/// Statements that add each hook to `builder`.
pub(super) fn expand(tool: &Tool<'_>) -> TokenStream {
    let Hooks { on_error, before, check, correct, verify, compensate, verify_compensation, .. } =
        &tool.stated.hooks;
    let hook = |path| Hook::new(tool, path);
    let builders = [
        on_error.as_ref().map(|action| decide(tool, action)),
        before.as_ref().map(|path| hook(path).before()),
        tool.stated.hooks.approval.as_ref().map(|path| hook(path).approval()),
        check.as_ref().map(|path| hook(path).check()),
        correct.as_ref().map(|path| hook(path).correct()),
        verify.as_ref().map(|path| hook(path).verify()),
        compensate.as_ref().map(|path| hook(path).compensate()),
        verify_compensation.as_ref().map(|path| hook(path).verify_compensation()),
    ];
    let (builder, builders) = (local("builder"), builders.iter().flatten());
    quote!(#(let #builder = #builders;)*)
}

/// An expression that amends `classified`, by the original `error`.
pub(super) fn classify(tool: &Tool<'_>) -> Option<TokenStream> {
    let hook = Hook::new(tool, tool.stated.hooks.classify.as_ref()?);
    let Hook { at, private, .. } = &hook;
    let (answer, classified) = (hook.answer_now(local("error")), local("classified"));
    Some(quote_spanned!(*at=> #private::Classification::amend(#answer, #classified)))
}

fn decide(tool: &Tool<'_>, action: &OnError) -> TokenStream {
    let (private, builder, error) = (private(Span::call_site()), local("builder"), local("error"));
    match action {
        OnError::Fail => quote!(#builder.on_error(|_| #private::OnError::Fail)),
        OnError::Skip => quote!(#builder.on_error(|_| #private::OnError::Skip)),
        OnError::Decide(path) => {
            let answer =
                Hook::new(tool, path).answer_now(quote!(::core::clone::Clone::clone(#error)));
            let share = share_instance(tool);
            quote!(#builder.on_error({ #share move |#error| #answer }))
        }
    }
}

fn share_instance(tool: &Tool<'_>) -> Option<TokenStream> {
    let this = local("this");
    tool.block.map(|_| quote!(let #this = ::std::sync::Arc::<Self>::clone(&#this);))
}

struct Hook<'a> {
    tool: &'a Tool<'a>,
    path: &'a ExprPath,
    at: Span,
    private: TokenStream,
}

impl<'a> Hook<'a> {
    fn new(tool: &'a Tool<'a>, path: &'a ExprPath) -> Self {
        let at = generated_for(path);
        Self { tool, path, at, private: private(at) }
    }

    fn before(&self) -> TokenStream {
        let (builder, own, answer) = (local("builder"), self.own(), self.answer_name());
        let closure = self.on_arguments(None, quote_spanned!(self.at=> #own.before(#answer)));
        quote_spanned!(self.at=> #builder.before(#closure))
    }

    fn approval(&self) -> TokenStream {
        let (builder, answer) = (local("builder"), self.answer_name());
        let is_needed = quote_spanned!(self.at=> ::core::convert::identity::<bool>(#answer));
        let closure = self.on_arguments(None, is_needed);
        quote_spanned!(self.at=> #builder.approval_if(#closure))
    }

    fn verify(&self) -> TokenStream {
        let (builder, own, answer) = (local("builder"), self.own(), self.answer_name());
        let closure = self.on_arguments(None, quote_spanned!(self.at=> #own.verdict(#answer)));
        quote_spanned!(self.at=> #builder.verify(#closure))
    }

    fn verify_compensation(&self) -> TokenStream {
        let (builder, private, answer) = (local("builder"), &self.private, self.answer_name());
        let closure =
            self.on_arguments(None, quote_spanned!(self.at=> #private::Verdict::from(#answer)));
        quote_spanned!(self.at=> #builder.verify_compensation(#closure))
    }

    fn compensate(&self) -> TokenStream {
        let (builder, own, answer) = (local("builder"), self.own(), self.answer_name());
        let closure = self.on_arguments(Some(local("undo")), quote!({ let _ = #answer; }));
        quote_spanned!(self.at=> #builder.compensate(#own.undoing(#closure)))
    }

    fn correct(&self) -> TokenStream {
        let (builder, private, answer) = (local("builder"), &self.private, self.answer_name());
        let descriptor = descriptor::name(self.tool, self.tool.ident());
        let owned = descriptor::owned_parameters(self.tool);
        let encoded = quote_spanned! {self.at=>
            ::core::option::Option::<#owned>::map(#answer, <#descriptor as #private::Encode<_>>::encode)
        };
        let closure = self.on_arguments(Some(local("failure")), encoded);
        quote_spanned!(self.at=> #private::correct(#builder, #closure))
    }

    fn check(&self) -> TokenStream {
        let (builder, own, answer) = (local("builder"), self.own(), self.answer_name());
        let result = local("result");
        let passed = quote_spanned!(self.at=> { let () = #answer; });
        let closure = self.closure(quote!(#result), vec![self.required(&result)], passed);
        quote_spanned!(self.at=> #builder.check(#own.checking(#closure)))
    }

    /// A closure that offers the tool's parameters, then `extra`, then the context unless it is among them.
    fn on_arguments(&self, extra: Option<Ident>, outcome: TokenStream) -> TokenStream {
        let (arguments, context) = (arguments::of_hook(self.tool), local("context"));
        let signature = &self.tool.signature;
        let context_slot = self.optional(quote!(::core::clone::Clone::clone(&#context)));
        let mut slots: Vec<_> = (signature.inputs.iter())
            .map(|input| match input {
                Input::Context { .. } => context_slot.clone(),
                Input::Field(field) => self.required(arguments::place(self.tool, field)),
            })
            .collect();
        slots.extend(extra.iter().map(|extra| self.optional(extra)));
        slots.extend((!signature.takes_context()).then_some(context_slot));
        self.closure(quote!(#arguments, #context, #extra), slots, outcome)
    }

    /// A closure that calls the hook, async or not, and makes `outcome` of a successful answer.
    fn closure(
        &self,
        parameters: TokenStream,
        slots: Vec<TokenStream>,
        outcome: TokenStream,
    ) -> TokenStream {
        let Self { tool, path, at, private } = self;
        let (offer, answer, offered) =
            (local_at("offer", *at), self.answer_name(), self.offer(slots));
        let returned = quote_spanned! {*at=>
            #private::Deferred::new(|| #private::call(#path, #offer)).start().await
        };
        let (error, failure) = (local_at("error", *at), failure(None, *at));
        let body = quote_spanned! {*at=>
            let #offer = &mut #offered;
            let #answer = #private::Returned(#returned).result().map_err(|#error| #failure)?;
            ::core::result::Result::<_, #private::ToolError>::Ok(#outcome)
        };
        // The future owns what it uses, the instance included.
        let share = share_instance(tool);
        quote_spanned!(*at=> { #share move |#parameters| { #share async move { #body } } })
    }

    /// Calls a hook that cannot be async with its one value.
    fn answer_now(&self, value: impl ToTokens) -> TokenStream {
        let Self { path, at, private, .. } = self;
        let offered = self.offer(vec![self.required(value)]);
        quote_spanned!(*at=> #private::call(#path, &mut #offered))
    }

    /// `slots` as a list, after the instance where there is one.
    fn offer(&self, slots: Vec<TokenStream>) -> TokenStream {
        let this = local("this");
        let instance =
            self.tool.block.map(|_| self.optional(quote!(::std::sync::Arc::clone(&#this))));
        let slots = instance.into_iter().chain(slots);
        slots.rfold(quote!(()), |tail, slot| quote_spanned!(self.at=> (#slot, #tail)))
    }

    fn required(&self, value: impl ToTokens) -> TokenStream {
        let private = &self.private;
        quote!(#private::Required::new(#value))
    }

    fn optional(&self, value: impl ToTokens) -> TokenStream {
        let private = &self.private;
        quote!(#private::Optional::new(#value))
    }

    fn own(&self) -> TokenStream {
        own_description(self.tool, self.at)
    }

    fn answer_name(&self) -> Ident {
        local_at("answer", self.at)
    }
}

/// The description of the tool itself, which knows the type of its result.
pub(super) fn own_description(tool: &Tool<'_>, at: Span) -> TokenStream {
    let (private, path, descriptor) =
        (private(at), own_path(tool), descriptor::name(tool, tool.ident()));
    if tool.is_plain() {
        quote_spanned!(at=> #private::describe_as::<#descriptor, _, _>(&#path))
    } else {
        quote_spanned!(at=> #private::describe(&#path))
    }
}

/// `error` as a `ToolError`. `classify` may amend `classified` by the original `error`.
pub(super) fn failure(classify: Option<TokenStream>, at: Span) -> TokenStream {
    let (private, error, classified) = (private(at), local_at("error", at), local("classified"));
    let failure = quote_spanned!(at=> #private::tool_error!(#error));
    match classify {
        Some(classify) => quote_spanned!(at=> { let #classified = #failure; #classify }),
        None => failure,
    }
}

/// The tool's function, as a path that works inside the expansion.
pub(super) fn own_path(tool: &Tool<'_>) -> TokenStream {
    let ident = tool.ident();
    if tool.block.is_some() { quote!(Self::#ident) } else { quote!(#ident) }
}
