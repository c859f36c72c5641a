//! Every key of an inventory file, but for the schedulers' own. `docs/reference/inventory.md` explains them.

use serde_json::{Value, json};

use crate::model::DEBIAN_PORTS;
use crate::schedulers;
use crate::support::yaml::keys::*;

pub fn schema() -> String {
    document("An inventory", mapping(INVENTORY))
}

#[rustfmt::skip]
pub const INVENTORY: &[Key] = &[
    key("hosts", || by_name(mapping(HOST)), "The hosts, by name. A name may hold ranges, as in node[01-16]."),
    key("clusters", || by_name(requiring(&[&["hosts"], &["hostfile"], &["allocation"]], mapping(cluster()))), "Hosts that run jobs together, by name."),
    key("benchmarks", || list(benchmark_source()), "Sources from which every install builds its benchmarks."),
];

#[rustfmt::skip]
pub const HOST: &[Key] = &[
    key("local", flag, "The host is this machine, without SSH."),
    key("ssh", text, "[user@]host or ssh://[user@]host[:port]. Default: the host's name."),
    key("ssh_config", text, "A file for ssh -F, relative to this one."),
    key("address", text, "The host's name in a launcher's host list. Default: uname -n."),
    key("slots", count, "How many ranks run at once. Default: its processors."),
    key("workdir", path, "Where the harness makes its private folder. Default: $TMPDIR, else /tmp."),
    key("setup", text, "Shell code, run once after login."),
    key("survey_timeout", duration, "For each step of finding out what the host has. Raise it for a slow host. Default: 5m."),
    key("tags", texts, "Labels for a scenario's `where`."),
    key("benchmarks", || list(benchmark_source()), "Sources from which every install of this host builds its benchmarks."),
    key("mpi", || by_name(mapping(INSTALL)), "The MPI installs, by name. Default: those that are discovered."),
];

#[rustfmt::skip]
pub const INSTALL: &[Key] = &[
    key("prefix", path, "Where the MPI is installed."),
    key("setup", text, "Shell code for this install alone, such as `module load mpich`."),
    key("mpiexec", text, "A name on PATH, or a path."),
    key("mpicc", text, "A name on PATH, or a path."),
    key("mpicxx", text, "The C++ wrapper. Default: the one beside `mpicc`."),
    key("mpifort", text, "The Fortran wrapper. Default: the one beside `mpicc`."),
    key("benchmarks", || list(json!({"anyOf": [path(), benchmark_source()]})), "Benchmarks' files, folders to search for them, or sources to build them from."),
    key("emulator", texts, "Words in front of each rank, such as [qemu-s390x, -L, /opt/s390x]."),
    key("sysroot", path, "Where the emulated programs' libraries are. Default: what follows -L."),
    key("env", || by_name(text()), "Variables for the compiler, the launcher and the ranks."),
    key("build_with", || requiring(&[&["host", "mpi"]], mapping(BUILD_WITH)), "The install that compiles programs for this one."),
    key("build", || requiring(&[&["tarball"], &["git"]], mapping(BUILD)), "In place of `prefix`: the source from which the host builds the MPI."),
    key("packages", || requiring(&[&["debian", "mpi"], &["conda"]], mapping(PACKAGES)), "In place of `prefix`: the packages that the host unpacks into its cache."),
];

#[rustfmt::skip]
pub const BENCHMARK_SOURCE: &[Key] = &[
    key("source", text, "A tarball or a folder on the controller. A relative path starts at this file."),
    key("build", texts, "Shell code that builds it. Default: ./configure and make, or what IMB or NetPIPE needs."),
];

pub const BUILD_WITH: &[Key] =
    &[key("host", text, "The host that compiles."), key("mpi", text, "The install on that host.")];

pub const BUILD: &[Key] = &[
    key("tarball", text, "A path relative to this file, or from / or ~/ on the host."),
    key("git", text, "A repository that the host can clone."),
    key("revision", text, "A branch, a tag or a commit. Default: HEAD."),
    key("configure", texts, "Options for configure, without --prefix."),
    key("steps", texts, "Shell code in place of configure, make and make install."),
    key("timeout", duration, "For the whole build. Default: 2h."),
];

#[rustfmt::skip]
pub const PACKAGES: &[Key] = &[
    key("debian", || suggesting(["bookworm", "trixie", "sid"]), "A suite of Debian's archive."),
    key("mpi", || suggesting(["mpich", "openmpi"]), "Which of Debian's MPIs."),
    key("arch", || suggesting(DEBIAN_PORTS.iter().map(|port| port.name)), "The Debian port. Default: the host's."),
    key("conda", text, "In place of `debian`: a conda package, such as openmpi=4.1.6."),
    key("files", texts, "Your own packages on the controller, which replace the archive's. A relative path or glob starts at this file."),
    key("extra", texts, "More packages from the archive, such as benchmarks."),
    key("mirror", text, "The archive's address, or a conda channel. Default: the host's Debian archive, or conda-forge."),
    key("keyring", path, "The keys on the host that sign the Debian archive. Default: Debian's."),
    key("qemu", text, "The suite that qemu-user comes from. Default: that of `debian`."),
    key("timeout", duration, "For downloading and unpacking. Default: 2h."),
];

#[rustfmt::skip]
const CLUSTER: &[Key] = &[
    key("hosts", texts, "The nodes. With a scheduler, its login host. With `allocation`, a local host whose settings the nodes take."),
    key("allocation", || suggesting(["current"]), "Takes the nodes of the batch job that the harness runs in."),
    key("hostfile", text, "In place of `hosts`: an Open MPI or Hydra hostfile."),
    key("node_ssh", texts, "The command with which the launcher reaches the other nodes."),
];

pub fn cluster() -> impl Iterator<Item = &'static Key> {
    CLUSTER
        .iter()
        .chain(schedulers::KINDS.iter().filter_map(|kind| Some(&kind.queue.as_ref()?.key)))
}

fn benchmark_source() -> Value {
    requiring(&[&["source"]], mapping(BENCHMARK_SOURCE))
}

fn path() -> Value {
    matching("^~?/")
}
