//! Text from hosts and users, made harmless for Markdown.

use regex::{Captures, regex};

use crate::support::text::{one_line, printable};

/// Running text on one line, which may stand anywhere, a table's cell included.
pub fn inline(text: &str) -> String {
    // An underscore within a word means nothing, and is matched only so that it stays as it is.
    let marks = regex!(r"(?<word>[[:alnum:]](?:_+[[:alnum:]]+)+)|[\\`*_\[\]<>&|~#$]|^[-+=/]");
    let line = one_line(text);
    let escaped = marks.replace_all(line.trim(), |found: &Captures| match found.name("word") {
        Some(word) => word.as_str().to_owned(),
        None => format!("\\{}", &found[0]),
    });
    let escaped =
        regex!(r"(^\d+)([.)](?: |$))|(www)(\.)|(:)(/)").replace_all(&escaped, r"$1$3$5\$2$4$6");
    // Both sites look for `@name`, `#1` and `!1` after the escapes are gone. A word joiner hides those.
    regex!(r"(@)(\w)|([#!])(\d)").replace_all(&escaped, "$1$3\u{2060}$2$4").into_owned()
}

/// A code span, for anywhere but a table's cell, which a `|` would end.
pub fn code(text: &str) -> String {
    let line = one_line(text);
    let fence = "`".repeat(longest_fence(&line) + 1);
    let padding = if line.contains('`') || line.is_empty() { " " } else { "" };
    format!("{fence}{padding}{line}{padding}{fence}")
}

/// A fenced block that nothing in `text` can close.
pub fn block(language: &str, text: &str) -> String {
    let text = printable(text);
    let fence = "`".repeat(longest_fence(&text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", text.trim_matches('\n'))
}

fn longest_fence(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_text_keeps_no_meaning() {
        for (text, expected) in [
            ("osu_bw died in _int_free (0x4)", r"osu_bw died in \_int_free (0x4)"),
            ("<b>*a*</b> | [x](y) `z`", r"\<b\>\*a\*\</b\> \| \[x\](y) \`z\`"),
            ("/merge\n# now", r"\/merge \# now"),
            ("1. see www.a.test or http://a.test", r"1\. see www\.a.test or http:\//a.test"),
            ("1.13.1", "1.13.1"),
            ("@all #12 !3", "@\u{2060}all \\#\u{2060}12 !\u{2060}3"),
        ] {
            assert_eq!(inline(text), expected);
        }
    }

    #[test]
    fn code_cannot_be_closed_from_within() {
        assert_eq!(code("a\nb"), "`a b`");
        assert_eq!(code("`a``"), "``` `a`` ```");
        assert_eq!(block("text", "\n```\n# x\n"), "````text\n```\n# x\n````\n");
    }
}
