//! Passwords that well-known programs take after a one-letter flag.

use super::syntax::{self, head, quoted};
use super::values;
use crate::secrets::span::{Span, span_of};

/// How far the flag may be from the program's name.
const COMMAND_BYTES: usize = 240;

pub(super) fn read(text: &str, program: Span, spans: &mut Vec<Span>) -> usize {
    let flags: &[&str] = match &text[..program.end] {
        name if name.ends_with("curl ") => &["-u ", "--user "],
        name if name.ends_with("redis-cli ") => &["-a "],
        name if name.ends_with("sshpass ") || name.ends_with(" login -") => &["-p ", "-p"],
        // After a space, these take the name of a database.
        name if name.ends_with("mysql") || name.ends_with("mariadb") => &["-p"],
        _ => return program.end,
    };
    let mut command = head(&text[program.end - 1..], COMMAND_BYTES);
    // `mysql:8` is an image, and `mysql_query` a function.
    let (suffix, rest) =
        syntax::split_while(&command[1..], |byte| byte.is_ascii_lowercase() || byte == b'-');
    if flags == ["-p"] && (!rest.starts_with([' ', '"', '\'']) || suffix.len() > 8) {
        return program.end;
    }
    command = &command[..end_of_command(command)];
    for (at, _) in command.match_indices('-') {
        let starts_word = text[..program.end - 1 + at].ends_with([' ', '"', '\'']);
        let rest = &text[program.end - 1 + at..];
        if let Some(operand) =
            flags.iter().find_map(|flag| rest.strip_prefix(flag)).filter(|_| starts_word)
        {
            let password = password(head(operand, COMMAND_BYTES), flags[0] == "-u ");
            spans.extend(password.map(|password| span_of(password, text)));
            break;
        }
    }
    program.end
}

fn end_of_command(command: &str) -> usize {
    let bytes = command.as_bytes();
    let is_end = |at: &usize| match bytes[*at..] {
        [b'\n', ..] => !command[..*at].ends_with('\\'),
        [b'\\', b'n', ..] | [b' ', b'|' | b'&', ..] | [b';', b' ', ..] => true,
        _ => false,
    };
    (0..bytes.len()).find(is_end).unwrap_or(bytes.len())
}

fn password(operand: &str, has_user: bool) -> Option<&str> {
    let word = match quoted(operand) {
        Some((inside, _)) => Some(inside).filter(|inside| !inside.starts_with([',', ' ', ']']))?,
        None => syntax::word(operand, b"").trim_end_matches([',', ';', ')']),
    };
    let password = if has_user { word.split_once(':')?.1 } else { word };
    let is_port =
        word.contains(':') && word.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
    (!is_port && !values::is_stand_in(password)).then_some(password)
}
