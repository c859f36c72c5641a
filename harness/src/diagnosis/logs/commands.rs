//! The shell commands that `set -x`, `make`, a CI system or a batch system copies into a log. They are not output.

use std::borrow::Cow;

pub const CUES: &[&str] = &["grep ", "echo ", "printf "];

/// Takes out the quoted text that a command searches for or may print, such as the message of a crash.
pub fn without_quoted_text(line: &[u8]) -> Cow<'_, [u8]> {
    let quoted = regex::bytes::regex!(
        r#"(?-u)\b(?:[efz]?grep|echo|printf)(?: +-[\w-]+)* +(?:"[^"]*"|'[^']*')"#
    );
    quoted.replace_all(line, &b"..."[..])
}

/// Whether a line is a command, so that the output after it is not that of the job before it.
pub fn is_a_command(line: &str) -> bool {
    regex::regex!(r"^(?:(?:\++|\$) \S|(?:\S*/)?(?:mpiexec|mpirun|srun)[\w.]* -\w)").is_match(line)
}
