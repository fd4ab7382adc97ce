//! The builder calls for the options that are plain data.

use std::time::Duration;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use resilience_rules::{
    Backoff, BreakerOptions, Effect, Hold, Options, Rate, Routing, Secrets, Signal,
};

use super::private;

pub(super) fn calls(options: &Options) -> TokenStream {
    let some = |value| quote!(::core::option::Option::Some(#value));
    let none = || quote!(::core::option::Option::None);
    let key = &options.key;
    let split = |is_url| {
        let parameter = &options.breaker_by.as_ref().filter(|by| by.is_url == is_url)?.parameter;
        Some(quote!(#parameter))
    };
    let calls = [
        ("effect", options.effect.map(effect)),
        ("retry", options.retry.map(|count| quote!(#count))),
        ("retry_on", options.retry_on.as_deref().map(signals)),
        ("backoff", options.backoff.map(backoff)),
        ("timeout", options.timeout.map(|limit| limit.map(duration).map_or_else(none, some))),
        ("auto_timeout", options.auto_timeout.then(|| timeout_bounds(options))),
        ("deadline", options.deadline.map(duration)),
        ("settle", options.settle.map(duration)),
        ("fallback_on", options.fallback_on.as_deref().map(signals)),
        ("route", options.route.map(routing)),
        ("stale", options.stale.map(duration)),
        ("breaker", options.breaker.as_ref().map(breaker)),
        ("breaker_percent", options.breaker_percent.map(|percent| quote!(#percent))),
        ("breaker_by", split(false)),
        ("breaker_by_host", split(true)),
        ("auto_concurrency", options.auto_concurrency.then(TokenStream::new)),
        ("concurrency", options.concurrency.map(|count| quote!(#count))),
        ("rate_limit", options.rate_limit.map(rate)),
        ("hedge", options.hedge.map(duration)),
        ("auto_hedge", options.auto_hedge.then(TokenStream::new)),
        ("slow", options.slow.map(duration)),
        ("key", (!key.is_empty()).then(|| quote!([#(#key),*]))),
        ("hold", options.hold.map(hold)),
        ("secrets", options.secrets.map(secrets)),
        ("approval", options.approval.then(TokenStream::new)),
        ("approval_expires", options.approval_expires.map(duration)),
        ("max_output", options.max_output.map(bytes)),
        ("repair", options.repair.map(|repair| quote!(#repair))),
        ("compensate_duplicates", options.compensate_duplicates.then(TokenStream::new)),
        ("polled", options.polled.then(TokenStream::new)),
    ];
    let call = |(method, argument): (&str, Option<TokenStream>)| {
        let (argument, method) = (argument?, format_ident!("{method}"));
        Some(quote!(.#method(#argument)))
    };
    calls.into_iter().filter_map(call).collect()
}

pub(super) fn effect(effect: Effect) -> TokenStream {
    let (private, variant) =
        (private(Span::call_site()), format_ident!("{}", format!("{effect:?}")));
    quote!(#private::Effect::#variant)
}

fn hold(hold: Hold) -> TokenStream {
    let (private, variant) = (private(Span::call_site()), format_ident!("{}", format!("{hold:?}")));
    quote!(#private::Hold::#variant)
}

fn secrets(secrets: Secrets) -> TokenStream {
    let (private, variant) =
        (private(Span::call_site()), format_ident!("{}", format!("{secrets:?}")));
    quote!(#private::Secrets::#variant)
}

fn routing(routing: Routing) -> TokenStream {
    let (private, variant) =
        (private(Span::call_site()), format_ident!("{}", format!("{routing:?}")));
    quote!(#private::Routing::#variant)
}

fn timeout_bounds(options: &Options) -> TokenStream {
    let [min, max] =
        [options.min_timeout, options.timeout.flatten()].map(|time| time.map(duration));
    let up_to = max.map_or_else(|| quote!(..), |max| quote!(..=#max));
    quote!(#min #up_to)
}

fn signals(signals: &[Signal]) -> TokenStream {
    let private = private(Span::call_site());
    let variants = signals.iter().map(|signal| format_ident!("{}", format!("{signal:?}")));
    quote!([#(#private::Signal::#variants),*])
}

/// The target's `usize` may be narrower than the compiler's.
fn bytes(count: usize) -> TokenStream {
    if count == usize::MAX { quote!(::core::primitive::usize::MAX) } else { quote!(#count) }
}

fn duration(duration: Duration) -> TokenStream {
    let (seconds, nanoseconds) = (duration.as_secs(), duration.subsec_nanos());
    quote!(::core::time::Duration::new(#seconds, #nanoseconds))
}

fn backoff(Backoff { start, cap, jitter }: Backoff) -> TokenStream {
    let (private, start, cap) = (private(Span::call_site()), duration(start), duration(cap));
    quote!(#private::Backoff { start: #start, cap: #cap, jitter: #jitter })
}

fn breaker(BreakerOptions { failures, cooldown, shared }: &BreakerOptions) -> TokenStream {
    let (private, cooldown) = (private(Span::call_site()), duration(*cooldown));
    let shared = match shared {
        Some(name) => quote!(::core::option::Option::Some(::std::string::String::from(#name))),
        None => quote!(::core::option::Option::None),
    };
    quote!(#private::BreakerOptions { failures: #failures, cooldown: #cooldown, shared: #shared })
}

fn rate(Rate { calls, per }: Rate) -> TokenStream {
    let (private, per) = (private(Span::call_site()), duration(per));
    quote!(#private::Rate { calls: #calls, per: #per })
}
