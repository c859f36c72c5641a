//! `bug-report.md`: what went wrong, how to see it, and then the MPI and the machine. Whatever comes
//! from the run is scrubbed first and escaped second, by the three helpers at the end.

use indicatif::HumanBytes;
use itertools::Itertools;

use super::contrast::Nearest;
use super::{ARCHIVE, BugReport};
use crate::diagnosis::reason;
use crate::model::{Access, HostFacts, Library, Params};
use crate::report::diagnosis;
use crate::report::markdown::text::{block, code, inline};
use crate::scrub::WITHHELD;
use crate::support::script;
use crate::support::text::{clipped, counted};

/// GitHub takes 65,536 characters, and the archive has everything whole.
const LONGEST_BLOCK: usize = 6000;
const LONGEST_LINE: usize = 1000;
const MOST_HOSTS: usize = 2;

impl BugReport<'_> {
    pub(super) fn markdown(&self) -> String {
        let sections = [
            ("What happens", self.summary()),
            ("Stacks and output", self.stacks()),
            ("How to reproduce it", self.reproducer()),
            ("Other cases of the same run", self.other_cases()),
            ("The MPI", self.mpi()),
            ("The system", self.system()),
            ("The archive", self.contents()),
        ];
        let filled = sections.iter().filter(|(_, text)| !text.is_empty());
        let body =
            filled.map(|(title, text)| format!("## {title}\n\n{}\n", text.trim_end())).join("\n");
        format!("# {}\n\n{body}", self.inline(&self.title()))
    }

    fn title(&self) -> String {
        let (stored, case) = (self.stored, &self.stored.case);
        let Some(install) = stored.install().filter(|install| install.error.is_none()) else {
            return format!("{}: {}", stored.param("mpi"), case.reason);
        };
        let mpi = install.build.title();
        let failure = case.failures.first();
        let what = failure.and_then(|it| it.signal.as_ref()).map(|signal| format!(" ({signal})"));
        let function = failure.and_then(|failure| failure.culprit_function.as_ref());
        let how = [what, function.map(|name| format!(" in {name}"))].iter().flatten().join("");
        let [bits, arch, program] = ["bits", "arch", "program"].map(|axis| stored.param(axis));
        format!("{mpi}, {bits}-bit {arch}: {program} {}{how}", case.verdict)
    }

    fn summary(&self) -> String {
        let case = &self.stored.case;
        let rate = case.failure_rate.map(|rate| rate.to_string());
        let bytes = |size: Option<u64>| size.map(|size| counted(size as usize, "byte"));
        let mut facts = vec![
            ("Expected", Some("every rank exits 0, with complete and correct output".into())),
            ("Case", Some(self.settings(&case.params))),
            ("Signature", case.signature.clone()),
            ("Failure rate", rate.or(Some("it failed the one attempt of the original run".into()))),
            ("Last size finished", bytes(case.last_size)),
            ("Size that failed", bytes(case.first_bad_size)),
            ("Transport", case.proof_evidence.clone()),
            ("Emulated", case.emulated.then(|| "yes".into())),
            ("More ranks than slots", case.oversubscribed.then(|| "yes".into())),
            ("Usual meaning", case.hint.clone()),
        ];
        facts.extend(self.bases.iter().map(|base| ("Base", Some(base.clone()))));
        facts.extend(self.patterns.iter().map(|pattern| ("Pattern", Some(pattern.clone()))));
        facts.extend(case.notes.iter().take(8).map(|note| ("Note", Some(note.clone()))));
        format!("{}\n\n{}", self.inline(&case.reason), self.list(facts))
    }

    fn settings(&self, params: &Params) -> String {
        params
            .iter()
            .map(|(key, value)| format!("{key}={}", self.scrubber.value(key, value)))
            .join(" ")
    }

    fn stacks(&self) -> String {
        let case = &self.stored.case;
        let mut hung = case.stacks.iter().map(|group| {
            let frames = group.frames.iter().map(reason::frame).enumerate();
            let mut lines = frames.map(|(depth, frame)| format!("  #{depth:<2} {frame}"));
            format!("{}\n{}\n", reason::ranks(&group.ranks), lines.join("\n"))
        });
        let mut text = self.block("", "text", &diagnosis::of_failures(&case.failures));
        text += &self.block("Where the ranks were waiting:", "text", &hung.join("\n"));
        for later in diagnosis::other_ways(case).take(2) {
            let heading = format!("Attempt {} failed in another way:", later.attempt);
            let stack = format!("{}\n{}", later.reason, diagnosis::of_failures(&later.failures));
            text += &self.block(&heading, "text", &stack);
        }
        let excerpt = case.excerpt.as_deref().unwrap_or_default();
        text + &self.block("The end of the output:", "text", excerpt)
    }

    fn reproducer(&self) -> String {
        let command = self.stored.case.command.as_deref().unwrap_or_default();
        let Some((_, script)) = &self.files.script else {
            return self.block("The command that was run:", "sh", command);
        };
        let introduction =
            "This is `reproducer/reproduce.sh` in the archive, where any sources lie beside it:";
        let script = self.block(introduction, "sh", script);
        let Some(narrowing) = &self.narrowing else { return script };
        let mut facts = narrowing.facts();
        facts.retain(|(label, _)| !["failure", "signature"].contains(label));
        let facts = self.list(facts.into_iter().map(|(label, fact)| (label, Some(fact))));
        let first = self.block("The command that first failed:", "sh", command);
        format!(
            "The case was run again to find the smallest job with the same signature.\n\n{facts}\n{script}{first}"
        )
    }

    fn other_cases(&self) -> String {
        let table = |nearest: &Nearest, what: &str| {
            let rows = nearest.cases.iter().map(|case| {
                let differences = self.inline(&self.settings(&case.differences));
                let (platform, failed) = (self.inline(&case.platform), case.failed_attempts);
                format!("| {differences} | {platform} | {failed} of {} |\n", case.attempts)
            });
            let which = if nearest.count > nearest.cases.len() { ". The nearest" } else { "" };
            let heading = "| Differs in | On | Attempts that failed |\n|---|---|---|";
            let count = counted(nearest.count, "case");
            (nearest.count > 0).then(|| {
                format!("{count} {what}{which}:\n\n{heading}\n{}\n", rows.collect::<String>())
            })
        };
        let passed = table(&self.contrast.passed, "of this scenario passed");
        passed.unwrap_or("No case of this scenario passed.\n\n".into())
            + &table(&self.contrast.failed, "failed in the same way").unwrap_or_default()
    }

    fn mpi(&self) -> String {
        let Some(install) = self.stored.install() else { return String::new() };
        let build = &install.build;
        let target = install.target.map(|target| format!("{target}, {}-endian", target.byte_order));
        let launcher = build.launcher_version.clone();
        let mut facts = vec![
            ("Version", Some(build.title())),
            ("Launcher's version", launcher.filter(|own| Some(own) != build.version.as_ref())),
            ("Built from", install.built.as_ref().map(ToString::to_string)),
            ("Commit", install.built.as_ref().and_then(|built| built.commit.clone())),
            ("Options given", install.built.as_ref().map(|built| script::words(&built.configure))),
            ("Build steps", install.built.as_ref().map(|built| built.steps.join("; "))),
            ("Built for", target),
            ("Device", build.device.clone()),
            ("Launcher", Some(install.mpiexec.clone())),
            ("Compiled by", build.built_by.clone()),
            ("Compiler wrapper", install.mpicc.clone()),
            ("Compiler", install.compiler_version.clone()),
        ];
        facts.extend(["PMIx", "UCX", "libfabric"].map(|name| {
            let version = match &install.dependencies {
                Some(loaded) => loaded
                    .get(name)
                    .map_or("no shared library of it was found in this MPI", |it| it),
                None => "not recorded",
            };
            (name, Some(version.to_owned()))
        }));
        facts.push(("Components", Some(build.components.join(" "))));
        let loaded = self.stored.case.libraries.iter().chain(&install.library);
        let loaded = loaded.unique_by(|library| (&library.path, &library.sha256));
        facts.extend(loaded.take(8).map(|it| ("Library", Some(library(it)))));
        let configure = match &build.configure {
            Some(line) => self.block("It was configured with:", "text", line),
            None => "It does not tell how it was configured.\n".into(),
        };
        format!("{}\n{configure}", self.list(facts))
    }

    /// Hosts of one kind are described once, and the one on which a rank failed comes first.
    fn system(&self) -> String {
        let failures = &self.stored.case.failures;
        let has_failed =
            |host: &HostFacts| failures.iter().any(|it| it.host.as_ref() == Some(&host.name));
        let hosts =
            self.stored.hosts().into_iter().sorted_by_key(|host| !has_failed(host)).collect_vec();
        let kind = |host: &HostFacts| {
            (host.kernel.clone(), host.distribution.clone(), host.processor.clone())
        };
        let described = hosts.iter().unique_by(|host| kind(host)).take(MOST_HOSTS).map(|host| {
            let alike = hosts.iter().filter(|other| kind(other) == kind(host));
            let names = alike.map(|other| self.scrubber.host(&other.name)).join(", ");
            format!("### {}\n\n{}", inline(&format!("{names:.200}")), self.host(host))
        });
        let counters = self.files.evidence.iter().find(|(name, _)| name.ends_with("knem.txt"));
        let counters =
            counters.map(|(_, text)| self.block("knem's counters around the job:", "text", text));
        described.chain(counters).join("")
    }

    fn host(&self, host: &HostFacts) -> String {
        let devices = &host.devices;
        let ports = devices.infiniband.iter().map(|port| {
            format!("InfiniBand {} ({})", port.name, if port.active { "active" } else { "down" })
        });
        let files = [("knem", devices.knem), ("xpmem", devices.xpmem), ("MX", devices.mx)]
            .into_iter()
            .filter_map(|(name, access)| match access {
                Access::Absent => None,
                Access::Denied => Some(format!("{name} (no permission)")),
                Access::Usable => Some(name.into()),
            });
        let found = Some(ports.chain(files).join(", ")).filter(|found| !found.is_empty());
        let processor = host.processor.as_deref().unwrap_or(&host.machine);
        let facts = [
            ("Operating system", host.distribution.clone()),
            ("Kernel", Some(format!("Linux {} {}", host.kernel, host.machine))),
            ("Processors", Some(format!("{} of {processor}", host.processors))),
            ("Memory", host.memory_bytes.map(|bytes| HumanBytes(bytes).to_string())),
            ("Devices", found.or(Some("no InfiniBand, MX, knem or xpmem".into()))),
            ("Limits", Some(host.limits.in_words())),
            ("ptrace_scope", devices.ptrace_scope.map(|scope| scope.to_string())),
        ];
        let reports = [
            ("`ibv_devinfo`:", &host.ibv_devinfo),
            ("`mx_info`:", &host.mx_info),
            ("knem before the run:", &host.knem),
        ];
        let reports = reports
            .map(|(title, text)| self.block(title, "text", text.as_deref().unwrap_or_default()));
        format!("{}\n{}", self.list(facts), reports.concat())
    }

    fn contents(&self) -> String {
        let header = &self.stored.run.header;
        let mut text = format!(
            "`{ARCHIVE}` has this page, the case and its hosts as JSON, each rank's output and stacks, \
             and the reproducer. Values that looked secret read `{WITHHELD}`."
        );
        if self.options.anonymise {
            text += " Hosts, users and addresses have aliases.";
        }
        if !self.has_cores() && !self.stored.case.executables.is_empty() {
            text += " There are cores, which were left out.";
        }
        text += &format!(
            " The run was made on {} by harness {}.\n\n",
            header.started.strftime("%Y-%m-%d"),
            self.inline(&header.harness)
        );
        text += &self
            .list(self.left_out().iter().take(10).map(|file| ("Left out", Some(file.clone()))));
        let stored = self.stored.case.executables.iter().find(|_| self.has_cores());
        if let Some((core, program)) = stored {
            let executable = program.executable.as_ref().map_or("PROGRAM", |path| path.as_str());
            let sysroot = format!("set sysroot {}", program.sysroot);
            let gdb = script::words(["gdb", "-iex", &sysroot, executable, "core"]);
            let command = format!("zcat {} >core && {gdb}", script::quote(core.as_str()));
            text += &format!(
                "\nIt also has the cores, with their programs and libraries: {}\n",
                code(&self.scrubber.text(&command))
            );
        }
        text
    }

    fn inline(&self, text: &str) -> String {
        inline(&shortened(&self.scrubber.text(text), LONGEST_LINE))
    }

    /// Facts that are unknown or empty are left out.
    fn list<'a>(&self, facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
        let known = facts
            .into_iter()
            .filter_map(|(label, fact)| Some((label, fact.filter(|fact| !fact.is_empty())?)));
        known.map(|(label, fact)| format!("- **{label}:** {}\n", self.inline(&fact))).collect()
    }

    /// A fenced block with its introduction, or nothing if `text` is empty.
    fn block(&self, introduction: &str, language: &str, text: &str) -> String {
        if text.trim().is_empty() {
            return String::new();
        }
        let block = block(language, &shortened(&self.scrubber.text(text), LONGEST_BLOCK));
        format!("{introduction}\n\n{block}\n").trim_start().to_owned()
    }
}

fn shortened(text: &str, characters: usize) -> String {
    let shown = clipped(text, characters);
    if shown == text { shown } else { shown + " (the rest is in the archive)" }
}

fn library(library: &Library) -> String {
    let sums = [("SHA-256", &library.sha256), ("build id", &library.build_id)].into_iter();
    let sums = sums.filter_map(|(name, sum)| Some(format!("{name} {}", sum.as_ref()?)));
    [library.path.clone()].into_iter().chain(sums).join(", ")
}
