//! Converts dates from other layouts. The `format` check decides later whether the day exists.

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const LONGEST: usize = 64;

/// Converts an unambiguous date to `YYYY-MM-DD`: `12/25/2027` is one, and `03/04/2027` is not.
pub(super) fn date(text: &str) -> Option<String> {
    if text.len() > LONGEST {
        return None;
    }
    let text = text.to_lowercase();
    let words: Vec<&str> = text
        .split(['-', '/', '.', ',', ' ', '年', '月', '日'])
        .filter(|word| !matches!(*word, "" | "of"))
        .collect();
    let (year, month, day) = match words[..] {
        // Eight digits count as `YYYYMMDD` only if they start with 19 or 20. Others may be
        // `DDMMYYYY`.
        [packed]
            if packed.len() == 8 && packed.is_ascii() && matches!(&packed[..2], "19" | "20") =>
        {
            (&packed[..4], small(&packed[4..6])?, small(&packed[6..])?)
        }
        [year, month, day] if year.len() == 4 && number(year).is_some() => {
            (year, small(month).or_else(|| named_month(month))?, ordinal(day)?)
        }
        [first, second, year] => match (named_month(first), named_month(second)) {
            (Some(month), _) => (year, month, ordinal(second)?),
            (_, Some(month)) => (year, month, ordinal(first)?),
            _ => {
                let (first, second) = (small(first)?, small(second)?);
                (first == second || first.max(second) > 12).then_some((
                    year,
                    first.min(second),
                    first.max(second),
                ))?
            }
        },
        _ => return None,
    };
    (year.len() == 4).then(|| format!("{year}-{month:02}-{day:02}"))
}

/// Converts to RFC 3339 a time that has a space for the `T`, no seconds or a loosely written
/// offset. It never invents an offset.
pub(super) fn date_time(text: &str) -> Option<String> {
    let hour = text[..text.find(':')?].rfind(['T', 't', ' '])?;
    let (day, time) = (date(&text[..hour])?, &text[hour + 1..]);
    let (clock, zone) =
        time.split_at(time.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.')?);
    let seconds = if clock.len() == "hh:mm".len() { ":00" } else { "" };
    let zone = match zone.trim_start() {
        "UTC" | "GMT" => "Z".to_owned(),
        // `09:00-10:00` may be a span of time.
        zone if !seconds.is_empty() && zone.strip_prefix('-').is_some_and(|end| end > clock) => {
            return None;
        }
        hours if hours.len() == "+hh".len() => format!("{hours}:00"),
        packed if packed.len() == "+hhmm".len() && packed.is_ascii() => {
            format!("{}:{}", &packed[..3], &packed[3..])
        }
        zone => zone.to_owned(),
    };
    Some(format!("{day}T{clock}{seconds}{zone}"))
}

/// The same for a time that takes no offset. It never drops one.
pub(super) fn local_date_time(text: &str) -> Option<String> {
    let hour = text[..text.find(':')?].rfind(['T', 't', ' '])?;
    Some(format!("{}T{}", date(&text[..hour])?, local_time(&text[hour + 1..])))
}

/// Adds the seconds, and the zero before an hour that has one digit.
pub(super) fn local_time(text: &str) -> String {
    let zero = if text.find(':') == Some(1) { "0" } else { "" };
    let seconds = if text.matches(':').count() == 1 { ":00" } else { "" };
    format!("{zero}{text}{seconds}")
}

fn number(word: &str) -> Option<u32> {
    word.parse().ok().filter(|_| !word.starts_with('+'))
}

fn small(word: &str) -> Option<u32> {
    number(word).filter(|_| word.len() <= 2)
}

fn ordinal(word: &str) -> Option<u32> {
    small(
        ["st", "nd", "rd", "th"]
            .iter()
            .find_map(|suffix| word.strip_suffix(suffix))
            .unwrap_or(word),
    )
}

fn named_month(word: &str) -> Option<u32> {
    (1..)
        .zip(MONTHS)
        .find(|(_, name)| word.len() >= 3 && name.starts_with(word))
        .map(|(month, _)| month)
}
