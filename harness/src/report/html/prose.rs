//! Sentences that were written for a terminal, where backticks enclose a key or a command.

use minijinja::{HtmlEscape, Value};
use regex::{Regex, regex};

use crate::support::text::printable;

/// A compiler's `name' is no such pair, even beside another.
fn code() -> &'static Regex {
    regex!(r"\B`([^`\n]+)`\B")
}

pub fn markup(text: &str) -> Value {
    let escaped = HtmlEscape(&printable(text)).to_string();
    Value::from_safe_string(code().replace_all(&escaped, "<code>$1</code>").into())
}

/// For a tooltip, which can have no markup.
pub fn quoted(text: &str) -> String {
    code().replace_all(text, "‘$1’").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pairs_of_backticks_become_code() {
        for (text, expected) in [
            ("set `a<b` or (`--c`)", "set <code>a&lt;b</code> or (<code>--c</code>)"),
            ("no `a' and no `b'", "no `a&#x27; and no `b&#x27;"),
        ] {
            assert_eq!(markup(text).as_str(), Some(expected));
        }
    }
}
