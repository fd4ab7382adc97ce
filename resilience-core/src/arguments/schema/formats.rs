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

pub(super) static FORMATS: [Format; 20] = [
    format("date", "a date as YYYY-MM-DD, such as 2027-03-25", is::is_valid_date),
    format(
        "date-time",
        "a date and time with its offset, as YYYY-MM-DDThh:mm:ssZ, such as 2027-03-25T14:30:00Z",
        is::is_valid_datetime,
    ),
    format("time", "a time with its offset, as hh:mm:ssZ, such as 14:30:00Z", is::is_valid_time),
    // schemars gives these three to the types of chrono and jiff.
    format(
        "partial-date-time",
        "a date and time without an offset, as YYYY-MM-DDThh:mm:ss, such as 2027-03-25T14:30:00",
        |text| {
            text.split_once('T')
                .is_some_and(|(day, time)| is::is_valid_date(day) && is_local_time(time))
        },
    ),
    format(
        "partial-time",
        "a time without an offset, as hh:mm:ss, such as 14:30:00",
        is_local_time,
    ),
    format(
        "zoned-date-time",
        "a date and time with its zone, as YYYY-MM-DDThh:mm:ss[Zone], such as 2027-03-25T14:30:00[Europe/Paris]",
        is_zoned,
    ),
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

fn is_local_time(text: &str) -> bool {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts = clock.split(':');
    let is_at_most =
        |most| parts.next().is_some_and(|part| part.len() == 2 && is_digits(part) && part <= most);
    ["23", "59", "60"].into_iter().all(is_at_most) && parts.next().is_none() && is_digits(fraction)
}

/// The type itself judges the zone's name, and the many spellings of the time.
fn is_zoned(text: &str) -> bool {
    text.get(.."YYYY-MM-DD".len()).is_some_and(is::is_valid_date)
        && text.contains('[')
        && text.ends_with(']')
}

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
