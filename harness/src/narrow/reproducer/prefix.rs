//! Puts a shell variable in place of an install's prefix, so that one line of a script chooses the MPI.

/// The quotation mark that is open at some place in shell code.
type Quote = Option<char>;

/// One character as the shell reads it, with the bytes that spell it.
struct Letter {
    letter: char,
    quote: Quote,
    start: usize,
    end: usize,
}

/// `code` is words as `script::quote` writes them. Only a whole path or the start of one is replaced.
pub fn replace(code: &str, prefix: &str, variable: &str) -> String {
    let (letters, wanted) = (read(code), prefix.chars().collect::<Vec<_>>());
    let is_in_a_name = |it: &Letter| it.letter.is_alphanumeric() || "._-+@~".contains(it.letter);
    let (mut replaced, mut done) = (String::new(), 0);
    for (at, found) in letters.windows(wanted.len().max(1)).enumerate() {
        let (first, last) = (&found[0], &found[found.len() - 1]);
        let before =
            letters[..at].iter().rev().take_while(|it| is_in_a_name(it) || it.letter == '/');
        let before: String = before.map(|it| it.letter).collect();
        if found.iter().map(|it| &it.letter).eq(&wanted)
            && first.start >= done
            && ["", "I-", "L-"].contains(&before.as_str())
            && !letters.get(at + found.len()).is_some_and(is_in_a_name)
        {
            let [close, open] = [first.quote, last.quote].map(String::from_iter);
            replaced += &format!("{}{close}\"${variable}\"{open}", &code[done..first.start]);
            done = last.end;
        }
    }
    replaced + &code[done..]
}

fn read(code: &str) -> Vec<Letter> {
    let (mut letters, mut quote, mut rest) = (Vec::new(), None, code.char_indices());
    while let Some((start, mut letter)) = rest.next() {
        match (quote, letter) {
            (None, '\'' | '"') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            _ => {
                if letter == '\\' && quote != Some('\'') {
                    letter = rest.next().map_or(letter, |(_, escaped)| escaped);
                }
                letters.push(Letter { letter, quote, start, end: rest.offset() });
            }
        }
    }
    letters
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::script::words;

    #[test]
    fn a_real_shell_reads_the_variable_wherever_the_prefix_was() {
        for prefix in ["/opt/mpi", "/opt/my mpi", "/opt/it's $a \"b\""] {
            let moved = [
                "%",
                "%/bin/mpiexec",
                "A=%/lib:%/lib64",
                "-I%/include",
                "a 'b' %/c",
                "-Wl,-rpath,%",
            ];
            let kept = ["%2/bin", "/srv%/bin", "%-old"].map(|word| word.replace('%', prefix));
            let with =
                |path| moved.iter().map(move |word| word.replace('%', path)).chain(kept.clone());
            let code =
                replace(&format!("printf '%s\\n' {}", words(with(prefix))), prefix, "prefix");
            let mut shell = std::process::Command::new("sh");
            let output = shell.args(["-c", &code]).env("prefix", "/new one").output().unwrap();
            assert!(String::from_utf8_lossy(&output.stdout).lines().eq(with("/new one")), "{code}");
        }
    }
}
