//! Every key of a scenario file. `docs/reference/scenarios.md` explains them.

use serde_json::{Value, json};

use crate::model::Arch;
use crate::mpi::{self, Transport};
use crate::programs;
use crate::support::yaml::keys::*;

pub const SANITIZERS: &[&str] = &["alignment", "undefined"];

pub fn schema() -> String {
    document("A scenario", requiring(&[&["matrix"]], mapping(SCENARIO)))
}

#[rustfmt::skip]
pub const SCENARIO: &[Key] = &[
    key("name", text, "Part of each case's id. Default: the file's name."),
    key("description", text, "Stored with the run."),
    key("where", || mapping(WHERE), "Where the scenario runs. Default: everywhere."),
    key("programs", || by_name(program()), "Your own programs, by name."),
    key("matrix", || requiring(&[&["program"]], mapping(MATRIX)), "The axes. Each takes one value or a list."),
    key("vars", || by_name(texts()), "Your own axes. Each must be used, as {{ name }}."),
    key("exclude", || list(selector()), "Cases to drop from the plan."),
    key("require", || list(selector()), "Each is an error unless a case that matches it really ran."),
    key("env", || by_name(text()), "Environment variables for the ranks."),
    key("mca", || by_name(text()), "MCA parameters, for Open MPI alone."),
    key("launcher_args", texts, "More arguments for mpiexec."),
    key("sizes", || mapping(SIZES), "Message sizes, translated for each known program."),
    key("iterations", || json!({"type": ["integer", "string"], "minimum": 1}), "A count or a variable, translated for each known program."),
    key("timeout", duration, "For each attempt. Building and waiting do not count. Default: 2m."),
    key("silence", duration, "A job that prints nothing for this long is hung."),
    key("repeat", count, "Attempts at each case. One that fails fails the case. Default: 1."),
    key("duration", duration, "Repeat each case for this long."),
    key("sanitize", || list(suggesting(SANITIZERS.iter().copied())), "Builds the programs with these sanitizers."),
    key("cores", || mapping(CORES), "How many core files are kept."),
    key("compare", || mapping(COMPARE), "Two installs to time against each other, and what counts as a slowdown."),
    key("limits", || list(requiring(&[&["metric"]], mapping(LIMIT))), "What measurements must reach, whatever another run measured."),
];

#[rustfmt::skip]
pub const MATRIX: &[Key] = &[
    key("program", || list(suggesting(super::Program::known_names())), "A name under `programs`, a benchmark or a probe."),
    key("test", texts, "Names or globs that choose among the tests of programs that have several. Default: all."),
    key("mpi", || list(suggesting(mpi::family_names())), "An install's name, a family or a glob. Default: every install."),
    key("built_with", || list(suggesting(mpi::family_names())), "The install that builds the program, which `mpi` then runs. Default: `mpi` itself."),
    key("transport", || list(suggesting(Transport::spellings())), "`ucx/rc` pins a path, and `openib+sm` allows both. Default: the MPI's choice."),
    key("arch", || list(suggesting(Arch::spellings())), "A processor family. Default: all there are."),
    key("bits", word_sizes, "The word size. Default: each install's own."),
    key("ranks", || list(count()), "The number of ranks, spread evenly over the nodes. Default: 2."),
    key("nodes", || list(count()), "More than one needs a cluster. Default: 1."),
];

pub const WHERE: &[Key] = &[
    key("tags", texts, "A host needs all of these."),
    key("hosts", texts, "Names of the inventory's hosts."),
    key("clusters", texts, "Names of the inventory's clusters."),
    key("every_node", flag, "A cluster runs each case on all of its nodes, not just on some."),
];

#[rustfmt::skip]
pub const PROGRAM: &[Key] = &[
    key("source", texts, "C, C++ or Fortran files, or with `build` any files, folders or a tarball. Relative to this file."),
    key("command", texts, "A program on the host: shell code, or a list of words."),
    key("uses", || suggesting(programs::names()), "A known program, whose output is then checked."),
    key("args", texts, "The program's arguments."),
    key("expect", || json!({"type": ["string", "number", "boolean", "null"]}), "A regular expression for the output. Required except with `uses`, `testlist` and `ctest`; null opts out."),
    key("reject", text, "A regular expression that the output must not match."),
    key("tests", tests, "Makes a case of each test: a list, or where the built program lists them."),
    key("measure", || list(requiring(&[&["metric", "unit", "pattern"]], mapping(MEASURE))), "Figures to read from the output."),
    key("directory", text, "The ranks' working directory. Default: an empty one that they share."),
    key("cflags", texts, "More compiler flags."),
    key("build", texts, "Shell commands, with CC, CXX and FC set to the install's wrappers."),
    key("executable", text, "What `build` makes, relative to the top of the sources."),
];

#[rustfmt::skip]
pub const SUITE: &[Key] = &[
    key("testlist", text, "A list in the format of MPICH's test suite, relative to the top of the sources."),
    key("ctest", text, "CMake's build folder, relative to the top of the sources."),
];

#[rustfmt::skip]
pub const TEST: &[Key] = &[
    key("name", text, "The case's `test`."),
    key("executable", text, "Absolute, or relative to the top of the sources. Default: the program's."),
    key("args", texts, "Arguments, which follow the program's."),
    key("ranks", count, "Default: the matrix's."),
    key("env", || by_name(text()), "Environment variables for the ranks."),
    key("directory", text, "The ranks' working directory. Default: the program's."),
    key("timeout", duration, "Default: the scenario's."),
];

#[rustfmt::skip]
pub const MEASURE: &[Key] = &[
    key("metric", text, "The name by which limits and reports know it."),
    key("unit", text, "Such as s or MB/s."),
    key("pattern", text, "A regular expression with a group for the value, and perhaps one called `size`."),
    key("better", || suggesting(["lower", "higher"]), "Default: higher for a unit that ends in /s, and otherwise lower."),
];

pub const SIZES: &[Key] =
    &[key("min", size, "The smallest message."), key("max", size, "The largest message.")];

pub const CORES: &[Key] = &[
    key("size", size, "Compressed bytes for each case. Default: 2GiB."),
    key("per_signature", count, "Cores of one bug in the whole run."),
];

#[rustfmt::skip]
pub const COMPARE: &[Key] = &[
    key("base", text, "The install to compare with, named as under the matrix's `mpi`."),
    key("candidate", text, "The install that is judged."),
    key("pairs", count, "Exactly this many pairs of jobs, up to 450. Default: until the result is clear."),
    key("tolerance", || matching("%$"), "The smallest slowdown that matters. Default: 5%."),
    key("drift", || matching("%$"), "How much slower than a stored run the same build may be. Default: 300%."),
];

#[rustfmt::skip]
pub const LIMIT: &[Key] = &[
    key("metric", || suggesting(["latency", "bandwidth", "message_rate"]), "What is measured."),
    key("table", text, "One table of a program that prints several."),
    key("sizes", || mapping(SIZES), "The message sizes that the limit is for. Default: all."),
    key("at_least", number, "In the metric's unit."),
    key("at_most", number, "In the metric's unit."),
    key("when", selector, "The cases that the limit is for. Default: all."),
];

fn program() -> Value {
    requiring(
        &[&["source", "expect"], &["command", "expect"], &["uses"], &["tests"]],
        mapping(PROGRAM),
    )
}

fn tests() -> Value {
    let listed =
        json!({"type": "array", "minItems": 1, "items": requiring(&[&["name"]], mapping(TEST))});
    json!({"anyOf": [listed, requiring(&[&["testlist"], &["ctest"]], mapping(SUITE))]})
}

fn selector() -> Value {
    json!({"type": "object", "minProperties": 1, "additionalProperties": texts()})
}
