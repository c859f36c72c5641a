//! Output under `tests/data/programs/` was recorded from OSU 7.5, IMB 2021.10, NetPIPE 3.7.2 and the probes.
//! That of other versions is written in `samples.rs`, from the format strings in their source.

mod damage;
mod invocations;
mod readings;
mod samples;

use super::*;

/// A job, and what its ranks printed.
#[derive(Clone, Debug)]
struct Run {
    known: KnownProgram,
    request: Request,
    markers: Vec<String>,
    ranks: Vec<RankOutput>,
}

impl Run {
    /// `command` is a program's name and the scenario's own arguments.
    fn of(command: &str, markers: &[&str]) -> Run {
        let mut words = command.split_whitespace();
        let known = KnownProgram::named(words.next().unwrap()).unwrap();
        let args = words.map(String::from).collect();
        Run {
            known,
            request: Request { ranks: 2, args, ..Request::default() },
            markers: markers.iter().map(|marker| marker.to_string()).collect(),
            ranks: Vec::new(),
        }
    }

    fn on(mut self, ranks: u32) -> Run {
        self.request.ranks = ranks;
        self
    }

    fn sizes(mut self, min: impl Into<Option<u64>>, max: impl Into<Option<u64>>) -> Run {
        (self.request.min_size, self.request.max_size) = (min.into(), max.into());
        self
    }

    fn iterations(mut self, iterations: u64) -> Run {
        self.request.iterations = Some(iterations);
        self
    }

    /// Adds the next rank's output.
    fn printing(mut self, stdout: impl Into<String>) -> Run {
        self.ranks.push(RankOutput { stdout: stdout.into(), stderr: String::new() });
        self
    }

    fn printing_to_stderr(mut self, stderr: impl Into<String>) -> Run {
        self.ranks.push(RankOutput { stdout: String::new(), stderr: stderr.into() });
        self
    }

    /// The stream of rank 0 that holds the results.
    fn results(&mut self) -> &mut String {
        let RankOutput { stdout, stderr } = &mut self.ranks[0];
        if stderr.is_empty() { stdout } else { stderr }
    }

    fn edited(mut self, edit: impl FnOnce(&str) -> String) -> Run {
        let results = self.results();
        *results = edit(results);
        self
    }

    fn cut_after(self, last_lines: &str) -> Run {
        self.edited(|text| text[..text.find(last_lines).unwrap() + last_lines.len()].to_owned())
    }

    fn invocation(&self) -> Result<Invocation, String> {
        self.known.invocation(&self.request, &self.markers)
    }

    fn read(&self) -> Reading {
        self.known.read(&self.request, &self.markers, &self.ranks)
    }
}

#[test]
fn names_are_forgiving_of_case_and_dashes_but_not_of_spelling() {
    let canonical = |name| KnownProgram::named(name).map(|known| known.name());
    assert_eq!(canonical("OSU-BW"), Some("osu_bw"));
    assert_eq!(canonical("imb_mpi1"), Some("IMB-MPI1"));
    assert_eq!(canonical("NetPIPE"), Some("netpipe"));
    assert_eq!(canonical("osu_latncy"), None);
    assert!(itertools::Itertools::all_unique(&mut names()));
}

#[test]
fn no_marker_hides_another_from_grep() {
    for (position, marker) in DIALECT_MARKERS.iter().enumerate() {
        let first_that_holds_it = DIALECT_MARKERS.iter().position(|other| other.contains(marker));
        let last_that_holds_it = DIALECT_MARKERS.iter().rposition(|other| other.contains(marker));
        assert_eq!((first_that_holds_it, last_that_holds_it), (Some(position), Some(position)));
    }
}

#[test]
fn a_probe_comes_with_every_file_that_it_includes() {
    for known in KnownProgram::all() {
        let Origin::BuiltIn { files, flags } = known.origin() else { continue };
        assert!(files[0].0.starts_with(known.name()) && files[0].1.contains("int main("));
        assert_eq!(files[0].1.contains("<pthread.h>"), flags.contains(&"-pthread"));
        for line in files.iter().flat_map(|(_, text)| text.lines()) {
            let Some(included) = line.strip_prefix("#include \"") else { continue };
            let is_there = files.iter().any(|(name, _)| {
                name.ends_with(included.trim_start_matches("../").split('"').next().unwrap())
            });
            assert!(is_there, "{known:?} lacks {included}");
        }
    }
}
