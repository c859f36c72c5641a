//! Text from hosts and users, made harmless for a terminal and for XML.

/// Drops colour codes, and shows other control characters as pictures of themselves.
pub fn printable(text: &str) -> String {
    let plain = regex::regex!("\x1b\\[[0-9;]*m").replace_all(text, "");
    let shown = |character: char| match character {
        '\n' | '\t' => character,
        '\0'..='\x1f' => {
            char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        // Other controls, those that reverse the direction of text, and two that XML forbids.
        '\x7f'..='\u{9f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{fffe}'
        | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    plain.replace("\r\n", "\n").chars().map(shown).collect()
}

pub fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

pub fn indented(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{}\n", format!("{indent}{line}").trim_end())).collect()
}

/// `1 case`, `2 cases`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// At most `most` characters, and a mark where more were cut.
pub fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The end of a path from a host or a log, or all of it where it has no name.
pub fn file_name(path: &str) -> &str {
    camino::Utf8Path::new(path).file_name().unwrap_or(path)
}

/// `a, b and c`, with `and` as the conjunction.
pub fn in_prose(items: &[String], conjunction: &str) -> String {
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// The text with no user or password in its web addresses.
pub fn without_credentials(text: &str) -> String {
    regex::regex!(r"(https?://)[^/\s]*@").replace_all(text, "$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_in_an_address_is_not_recorded() {
        assert_eq!(
            without_credentials("https://ci:s3@t@example.org/a@b"),
            "https://example.org/a@b"
        );
    }
}
