//! Undoes quoted-printable, in which a saved mail breaks its lines even in the middle of a word.

use super::lines::LONGEST_LINE;

const HEADER: &[u8] = b"Content-Transfer-Encoding:";

/// The decoder's state between lines.
#[derive(Default)]
pub struct Mail {
    pub has_base64: bool,
    is_quoted_printable: bool,
    unfinished: Vec<u8>,
}

impl Mail {
    /// Passes on every line as it is, but for those after a header that announces the encoding.
    pub fn decode(&mut self, line: &[u8], mut each: impl FnMut(&[u8])) {
        if let Some((name, encoding)) = line.split_at_checked(HEADER.len())
            && name.eq_ignore_ascii_case(HEADER)
        {
            self.has_base64 |= encoding.trim_ascii().eq_ignore_ascii_case(b"base64");
            self.is_quoted_printable =
                encoding.trim_ascii().eq_ignore_ascii_case(b"quoted-printable");
        }
        if !self.is_quoted_printable {
            return each(line);
        }
        let continued = line.strip_suffix(b"=");
        let mut rest = continued.unwrap_or(line);
        while let [first, after @ ..] = rest {
            let mut byte = [*first];
            let is_escape = *first == b'='
                && after.get(..2).is_some_and(|code| hex::decode_to_slice(code, &mut byte).is_ok());
            self.unfinished.extend(byte);
            rest = if is_escape { &after[2..] } else { after };
        }
        if continued.is_none() || self.unfinished.len() >= LONGEST_LINE {
            self.finish(each);
        }
    }

    pub fn finish(&mut self, mut each: impl FnMut(&[u8])) {
        each(&self.unfinished);
        self.unfinished.clear();
    }
}
