//! The values of `format` that are enforced.

use std::ops::RangeInclusive;

use jsonschema::formats as is;

#[derive(Debug)]
pub(in crate::arguments) struct Format {
    pub(in crate::arguments) name: &'static str,
    /// What the model is told to write.
    pub(in crate::arguments) wanted: &'static str,
    pub(super) check: fn(&str) -> bool,
}

const fn format(name: &'static str, wanted: &'static str, check: fn(&str) -> bool) -> Format {
    Format { name, wanted, check }
}

pub(super) static FORMATS: [Format; 17] = [
    format("date", "a date as YYYY-MM-DD", is::is_valid_date),
    format(
        "date-time",
        "a date and time with its offset, as YYYY-MM-DDThh:mm:ssZ",
        is::is_valid_datetime,
    ),
    format("time", "a time with its offset, as hh:mm:ssZ", is::is_valid_time),
    format("duration", "an ISO 8601 duration such as PT90M", is::is_valid_duration),
    format("email", "an email address", is::is_valid_email),
    format("hostname", "a host name", is::is_valid_hostname),
    format("ip", "an IP address", |text| is::is_valid_ipv4(text) || is::is_valid_ipv6(text)),
    format("ipv4", "an IPv4 address", is::is_valid_ipv4),
    format("ipv6", "an IPv6 address", is::is_valid_ipv6),
    format("iri", "an absolute IRI", is::is_valid_iri),
    format("iri-reference", "an IRI reference", is::is_valid_iri_reference),
    format("json-pointer", "a JSON pointer", is::is_valid_json_pointer),
    format("relative-json-pointer", "a relative JSON pointer", is::is_valid_relative_json_pointer),
    format("uri", "an absolute, percent-encoded URI", is::is_valid_uri),
    format("uri-reference", "a URI reference", is::is_valid_uri_reference),
    format("uri-template", "a URI template", is::is_valid_uri_template),
    format("uuid", "a UUID with its dashes", is::is_valid_uuid),
];

/// Formats that only the standard validator knows.
pub(super) const UNCOMMON_FORMATS: [&str; 3] = ["regex", "idn-email", "idn-hostname"];

/// The values of the Rust integer type that schemars gives this format.
pub(super) fn integer_range(format: &str) -> Option<RangeInclusive<i128>> {
    let bits = match format.trim_start_matches('u').strip_prefix("int")? {
        "" => usize::BITS,
        bits => bits.parse().ok().filter(|bits| (8..=128).contains(bits))?,
    };
    Some(if format.starts_with('u') {
        0..=i128::MAX >> 127u32.saturating_sub(bits)
    } else {
        i128::MIN >> (128 - bits)..=i128::MAX >> (128 - bits)
    })
}
