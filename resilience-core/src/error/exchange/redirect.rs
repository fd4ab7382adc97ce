//! Noticing that reqwest followed a redirect, of which it keeps no record.

use std::net::{IpAddr, SocketAddr};

use reqwest::{Error, Response, Url};

use crate::error::causes::causes;
use crate::error::text::display;

/// Whether `result` belongs to a further request, after the one to `url` was answered.
pub(super) fn was_followed(url: &Url, result: &Result<Response, Error>) -> bool {
    let is_elsewhere = |other: &Url| without_fragment(other) != without_fragment(url);
    match result {
        Ok(response) => is_elsewhere(response.url()),
        Err(error) => {
            error.url().is_some_and(is_elsewhere)
                || unreachable_address(error).is_some_and(|address| !may_serve(address, url))
        }
    }
}

fn without_fragment(url: &Url) -> &str {
    url.as_str().split('#').next().unwrap_or_default()
}

/// A failed connection bears the first URL. Only hyper's `Debug` output says where it really led.
fn unreachable_address(error: &Error) -> Option<SocketAddr> {
    causes(error).find_map(|cause| {
        let debug = display(format_args!("{cause:?}"));
        debug.strip_prefix("ConnectError(")?.split(", ").nth(1)?.parse().ok()
    })
}

fn may_serve(address: SocketAddr, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    url.port_or_known_default() == Some(address.port())
        && host.parse().ok().is_none_or(|ip: IpAddr| ip == address.ip())
}
