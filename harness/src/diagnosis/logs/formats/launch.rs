//! Jobs that never started, or that started as so many separate jobs of one rank.

use super::{Format, Hit, Kind, ParseState, Role, rule};
use crate::diagnosis::hint::WRONG_LAUNCHER;
use crate::diagnosis::logs::commands::is_a_command;
use crate::diagnosis::logs::prefix::Place;

const REMOTE_PATH: &str = "The launcher could not start its daemon on a node. Check PATH and \
    LD_LIBRARY_PATH in a non-interactive shell there: `ssh NODE env`.";
const SSH: &str =
    "The launcher could not log in to a node. `ssh NODE true` must work without a prompt.";
const NO_SSH: &str = "Open MPI found no ssh, so it tried no login. Install an SSH client. Open MPI 4 looks for \
    one even for a job on one node, unless OMPI_MCA_plm=isolated is set.";
const SLOTS: &str = "The job asks for more processors than the launcher was given. Use fewer ranks, \
    list more slots, or allow oversubscription.";
const PROGRAM: &str =
    "The program is missing on a node, is not executable, or is for another architecture.";
const LIBRARY: &str = "A library is missing or is the wrong version. Run `ldd` on the program in a \
    non-interactive shell on each node.";
const TRANSPORT: &str =
    "A transport or component that the job needs is not built in, or found no device.";
const NETWORK: &str =
    "The nodes cannot reach each other. Check that their names resolve, and their firewalls.";
const ROOT: &str = "Open MPI does not run as root unless given --allow-run-as-root.";
const ALONE: &str = "The job had too few ranks for the program. If enough were asked for, each ran as \
    rank 0 of 1: the launcher and the program's MPI library come from different installs.";

pub static FORMAT: Format = Format::new(
    &[
        "orted:",
        "prted:",
        "pmi_proxy",
        "bstrap_proxy",
        "mpirun:",
        "mpiexec:",
        "reliably",
        "daemon has",
        "ssh: ",
        "Host key",
        "(publickey",
        "plm_rsh_agent",
        "plm_ssh_agent",
        "enough slots",
        "slots available",
        "already filled",
        "to bind to",
        "srun: error",
        "unable to launch",
        "unable to find",
        "execvp",
        "execve(",
        "Exec format",
        "while loading",
        "lookup error",
        "run as root",
        "looks like",
        "requested component",
        "be opened in",
        "PML ",
        "direct launched",
        "singletons",
        "invalid for 1",
        "two processes",
        "0 of 1",
        "ank 0/1",
        "firewalls",
        "HYDU_sock_connect",
        "pair of MPI",
        "lost communication",
        "a TCP connection",
        "0 out of 1",
        "size 1",
        "size=1",
        "size = 1",
        "size: 1",
        "unable to start",
        "unrecognized argument",
        "entering MPI_Finalize",
    ],
    &[
        rule(
            r"\b(?:orted|prted|hydra_pmi_proxy|hydra_bstrap_proxy|pmi_proxy): (?:[Cc]ommand not found|not found|No such file)",
            |hit, state| failed(hit, state, REMOTE_PATH),
        ),
        rule(
            r"unable to reliably start|daemon has unexpectedly failed after launch",
            |hit, state| helped(hit, state, REMOTE_PATH),
        ),
        rule(r"[Uu]nable to run bstrap_proxy", |hit, state| failed(hit, state, REMOTE_PATH)),
        rule(
            r"ssh: (?:Could not resolve|connect to host)|Host key verification failed|Permission denied \(publickey",
            |hit, state| failed(hit, state, SSH),
        ),
        rule(r"value of the MCA parameter .plm_[rs]sh_agent", |hit, state| {
            helped(hit, state, NO_SSH)
        }),
        rule(
            r"There are not enough slots available|allocated for this job are already filled|request was made to bind to that would result",
            |hit, state| helped(hit, state, SLOTS),
        ),
        rule(r"Unable to (?:allocate resources|create (?:job )?step)", |hit, state| {
            failed(hit, state, SLOTS)
        }),
        rule(
            r"unable to (?:launch the specified application|find the specified executable|start the specified application)",
            |hit, state| helped(hit, state, PROGRAM),
        ),
        rule(
            r"execvp error|error: execve\(\):|Exec format error|\bmpi(?:run|exec): (?:command )?not found",
            |hit, state| failed(hit, state, PROGRAM),
        ),
        rule(
            r"unable to connect to server \S+ at port|unable to get host address for",
            |hit, state| failed(hit, state, NETWORK),
        ),
        rule(
            r"has lost communication with (?:a remote|its) daemon|unable to complete a TCP connection",
            |hit, state| helped(hit, state, NETWORK),
        ),
        rule(r"error while loading shared libraries:|symbol lookup error:", |hit, state| {
            failed(hit, state, LIBRARY)
        }),
        rule(r"has detected an attempt to run as root", |hit, state| helped(hit, state, ROOT)),
        rule(
            r"A requested component was not found|No components were able to be opened in the|At least one pair of MPI processes are unable to reach",
            |hit, state| helped(hit, state, TRANSPORT),
        ),
        rule(r"PML \w+ cannot be selected", |hit, state| failed(hit, state, TRANSPORT)),
        rule(r"appears to have been direct launched|singletons will be started", |hit, state| {
            helped(hit, state, WRONG_LAUNCHER)
        }),
        rule(r"It looks like (?:MPI_INIT|MPI runtime init|\w+_init) failed", |hit, state| {
            state.fail_job(Kind::LaunchError, Role::Plain, hit, hit.help_sentence(), None)
        }),
        rule(r"\[mpiexec@\S+\] [^\n]{0,80}unrecognized argument", |hit, state| {
            state.fail_job(Kind::LaunchError, Role::Plain, hit, hit.line(), None)
        }),
        rule(
            r"This test requires (?:exactly|at least) two processes|Need (?:at least )?two processes",
            |hit, state| {
                failed(hit, state, ALONE);
                // Only rank 0 says this.
                if !state.is_of_a_run {
                    alone(hit, state, 2, ALONE);
                }
            },
        ),
        rule(r"Benchmark \w+ invalid for 1 processes", |hit, state| {
            alone(hit, state, u64::MAX, WRONG_LAUNCHER)
        }),
        rule(
            r"\b(?:[Rr]ank 0/1|(?i:rank|proc|process|processor|task|I am)(?::? |\x20?=\x20?)0(?: (?:out )?of |[,;]? (?:of )?(?:(?:world|comm)[\x20_])?size(?::? |\x20?=\x20?))1)\b",
            |hit, state| alone(hit, state, 2, WRONG_LAUNCHER),
        ),
        rule(r"All processes entering MPI_Finalize", |hit, state| {
            state.finalizing_since = Some(hit.place)
        }),
    ],
);

fn failed(hit: &Hit, state: &mut ParseState, hint: &'static str) {
    state.fail_job(Kind::LaunchError, Role::Plain, hit, hit.line(), Some(hint));
}

/// For one of Open MPI's help messages.
fn helped(hit: &Hit, state: &mut ParseState, hint: &'static str) {
    state.fail_job(Kind::LaunchError, Role::Plain, hit, hit.help_sentence(), Some(hint));
}

/// One process may be meant to run alone. Two that say so together are ranks that did not form one job.
fn alone(hit: &Hit, state: &mut ParseState, within_lines: u64, hint: &'static str) {
    const MOST_REMEMBERED: usize = 32;
    /// The first process may print a whole error message before the second has begun.
    const ACROSS_AN_ERROR: u64 = 40;
    let words = hit.matched();
    // Two tests that CTest runs at once may each be meant to run alone.
    let is_running = state.is_running(hit.place.label);
    let is_twin = |(earlier, place): &(String, Place)| {
        *earlier == words && (!is_running || place.label == hit.place.label)
    };
    let twin = state.lone_ranks.iter().find(|lone| is_twin(lone)).map(|(_, place)| place.line);
    let is_together = |line: u64| {
        let has_failed_since = state
            .reports
            .last()
            .is_some_and(|report| report.place.line > line && report.copy == state.copy);
        hit.place.line.abs_diff(line)
            <= within_lines.max(if has_failed_since { ACROSS_AN_ERROR } else { 0 })
    };
    let is_another_command = |line: u64| {
        let before = hit.passage.get(..hit.captures.get_match().start()).unwrap_or_default();
        let between = hit.place.line.abs_diff(line).saturating_sub(1);
        let mut lines = before.rsplit('\n').skip(1).zip(0..between);
        !state.is_of_a_run && lines.any(|(line, _)| is_a_command(line))
    };
    if twin.is_some_and(|line| is_together(line) && !is_another_command(line)) {
        return state.fail_job(Kind::LaunchError, Role::SeparateJobs, hit, hit.line(), Some(hint));
    }
    state.lone_ranks.retain(|lone| !is_twin(lone));
    state.lone_ranks.truncate(MOST_REMEMBERED);
    state.lone_ranks.push((words, hit.place));
}
