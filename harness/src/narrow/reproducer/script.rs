//! `reproduce.sh`: the setup, the build, the launch and the check of one job, with nothing of the harness in it.

use anyhow::{Context, anyhow};
use camino::Utf8Path;
use itertools::Itertools;
use regex::regex;

use super::check::Expected;
use super::{SOURCES, StoredCase, prefix, sources_of};
use crate::config::scenario::{
    Command, Program, ProgramKind, Scenario, Setting, Sources, Steps, Tests,
};
use crate::model::{CaseResult, InstallFacts, Params};
use crate::plan::{Compilers, loader_flags, sanitizer_flags};
use crate::programs::Request;
use crate::support::script::{Script, in_own_shell, quote, words};
use crate::support::text::one_line;
use crate::support::yaml::Tree;

const OR_GIVE_UP: &str = "|| exit 125";

/// Returns the script, and the command in it that launches the job.
pub fn write(
    stored: &StoredCase,
    scenario: &Scenario,
    failure: &CaseResult,
    attempts: u32,
) -> anyhow::Result<(String, String)> {
    let program = scenario.matrix.programs.first().context("the scenario has no program")?;
    let (params, steps) = (&failure.params, sources_of(scenario).map(|sources| &sources.steps));
    let recorded = failure.command.as_deref().context("the case has no command")?;
    let command = launch(recorded, program, steps, failure);

    let (builder, runner) = (stored.builder(), stored.param("mpi"));
    let installs = [(runner, "prefix"), (builder, "build_prefix")];
    let installs = installs.into_iter().unique_by(|(name, _)| *name);
    let prefixes = installs.filter_map(|(name, variable)| Prefix::of(stored, name, variable));
    let prefixes = Prefixes(prefixes.collect());
    let output = stored.output();
    let expected = Expected { case: failure, program, output: &output };

    let mut job = prefixes.replace(&command);
    let mut body = setup(stored, builder, &prefixes)
        .code(format_args!("cd \"$(dirname \"$0\")\" && mkdir -p work && cd work {OR_GIVE_UP}"));
    if let Some(sources) = sources_of(scenario) {
        let build = prefixes.replace(build(stored, scenario, sources)?.to_string().trim_end());
        if expected.is_a_build_failure() {
            job = build;
        } else {
            body = body.code(build);
        }
    }
    if builder != runner && !expected.is_a_build_failure() {
        body = body.code(setup(stored, runner, &prefixes).to_string().trim_end());
    }
    if let Some(Tests::Testlist(list)) = &program.suite {
        let test = stored.param("test").split(' ').next().unwrap_or_default();
        let path = Utf8Path::new(list).with_file_name(test);
        let (folder, target) = (path.parent().map_or("", Utf8Path::as_str), path.file_name());
        body = body.call("make -C", [&format!("./{folder}"), target.unwrap_or_default()]);
    }
    let mut start = Script::new();
    // The command of a suite's test goes to its directory itself.
    if program.suite.is_none()
        && let Some(directory) = program.directory.as_ref().map(|directory| directory.fill(params))
    {
        start = start.code(format_args!("cd {} {OR_GIVE_UP}", prefixes.replace(&path(&directory))));
    }
    for (name, content) in input_files(scenario, program, params) {
        start =
            start.code(format_args!("printf '%s\\n' {} >{}", words(content.lines()), quote(&name)));
    }
    let check = expected.script(&format!("{start}{job}"), scenario, attempts);

    // `module` and `source` are not in every `sh`.
    let setups = [builder, runner].map(|name| setup(stored, name, &prefixes).to_string()).concat();
    let needs_bash = regex!(r"\b(module|ml|source)\s").is_match(&setups);
    let mut heading = Script::new()
        .code(if needs_bash { "#!/bin/bash -l" } else { "#!/bin/sh" })
        .code(format_args!("# To be seen: {}", one_line(&failure.reason)))
        .code("# It exits 1 for that failure, 0 for a pass, and 125 for anything else, as `git bisect run` expects.");
    if params.get("nodes").is_some_and(|nodes| nodes != "1") {
        heading = heading.code("# Every node must see this folder at the same path.");
    }
    if stored.has_a_scheduler() {
        heading = heading.code("# Run it in an allocation, with that allocation's node names.");
    }
    for Prefix { variable, typed, .. } in &prefixes.0 {
        heading = heading.code(format_args!("{variable}={}\nexport {variable}", path(typed)));
    }
    Ok((format!("{heading}{body}{check}"), command))
}

/// An install's prefix, and the script's variable for it.
struct Prefix<'a> {
    install: &'a str,
    variable: &'static str,
    typed: &'a str,
    /// As the recorded commands have it, without `~`.
    whole: &'a str,
}

struct Prefixes<'a>(Vec<Prefix<'a>>);

impl<'a> Prefix<'a> {
    /// `None` for an MPI of the system's own.
    fn of(stored: &'a StoredCase, install: &'a str, variable: &'static str) -> Option<Self> {
        let launcher = stored.inventory_hosts().first().copied().unwrap_or_default();
        let entry = stored.host_entry(launcher).get("mpi").get(install);
        let mpiexec = stored.install_named(install).map_or("", |facts| &facts.mpiexec);
        let built = if entry.has("build") { mpiexec.rsplit_once("/bin/") } else { None };
        let typed = entry.get("prefix").as_text().or(built.map(|(prefix, _)| prefix))?;
        let typed = Some(typed.trim_end_matches('/')).filter(|it| !matches!(*it, "" | "/usr"))?;
        let in_home = typed
            .strip_prefix('~')
            .and_then(|rest| Some(&mpiexec[..mpiexec.rfind(&format!("{rest}/"))? + rest.len()]));
        Some(Self { install, variable, typed, whole: in_home.unwrap_or(typed) })
    }
}

impl Prefixes<'_> {
    /// One prefix may lie within the other, so the longer goes first.
    fn replace(&self, code: &str) -> String {
        let longest_first = self.0.iter().sorted_by_key(|it| std::cmp::Reverse(it.whole.len()));
        longest_first.fold(code.into(), |code, it| prefix::replace(&code, it.whole, it.variable))
    }
}

/// What the inventory says must come before the compiler and the launcher.
fn setup(stored: &StoredCase, name: &str, prefixes: &Prefixes) -> Script {
    let launcher = stored.inventory_hosts().first().copied().unwrap_or_default();
    let host = stored.host_entry(launcher);
    let install = host.get("mpi").get(name);
    let setups = [host, install].into_iter().filter_map(|entry| entry.get("setup").as_text());
    let mut script = setups.fold(Script::new(), |script, code| script.code(code.trim_end()));
    // A set-up may have a variable of this name too.
    if !script.to_string().is_empty() && prefixes.0.iter().any(|it| it.variable == "prefix") {
        script = Script::new()
            .code(format_args!("chosen_prefix=$prefix\n{script}prefix=$chosen_prefix"));
    }
    if let Some(Prefix { variable, .. }) = prefixes.0.iter().find(|it| it.install == name) {
        script = script.code(format_args!(
            "export PATH=\"${variable}/bin:$PATH\"\n\
             export LD_LIBRARY_PATH=\"${variable}/lib64:${variable}/lib:${variable}/lib/release\
             ${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\""
        ));
    }
    let variable = |(name, value): (&str, &Tree)| {
        Some((crate::support::values::identifier(name).ok()?, value.as_text()?.to_owned()))
    };
    let variables = install.get("env").entries().into_iter().filter_map(variable).collect_vec();
    let exports = prefixes.replace(&Script::new().export(&variables).to_string());
    if exports.is_empty() { script } else { script.code(exports.trim_end()) }
}

/// Leaves the program's folder in `$built`.
fn build(stored: &StoredCase, scenario: &Scenario, sources: &Sources) -> anyhow::Result<Script> {
    let (unknown, bits) = (InstallFacts::default(), stored.param("bits"));
    let install = stored.install_named(stored.builder()).unwrap_or(&unknown);
    let own_bits = install.target.map(|target| target.bits.to_string());
    let word_size =
        own_bits.filter(|own| own != bits && !bits.is_empty()).map(|_| format!("-m{bits}"));
    let runner = stored.install().filter(|runner| runner.name != install.name);
    let libraries = runner.and_then(|runner| install.library.as_ref().zip(runner.library.as_ref()));
    // A library's path has its links resolved, so it would not follow a change of a prefix that is a link.
    let prefix = runner.and_then(|runner| Prefix::of(stored, &runner.name, "prefix"));
    let for_loader = libraries.into_iter().flat_map(|(built, run)| {
        let folder = run.folder();
        let through_link = prefix.as_ref().and_then(|Prefix { whole, .. }| {
            let lib = folder.rfind("/lib").filter(|_| !folder.starts_with(*whole))?;
            Some(format!("{whole}{}", &folder[lib..]))
        });
        loader_flags(built, &through_link.as_deref().into_iter().chain([folder]).collect_vec())
    });
    let flags = word_size.into_iter().chain(for_loader).chain(sanitizer_flags(&scenario.sanitize));
    let c = install.mpicc.as_deref().unwrap_or("mpicc");
    let compilers = Compilers { install, c, flags: &flags.collect_vec() };
    let copy = format!("cp -pR ../{SOURCES}/. . {OR_GIVE_UP}");
    let script = match &sources.steps {
        Steps::Compile { files, flags } => {
            let executable = sources.steps.executable(&stored.case.params).unwrap_or_default();
            let commands =
                compilers.commands(files, flags, &executable).map_err(|why| anyhow!(why))?;
            let step = |script: Script, command| {
                script.code(format_args!("{} {OR_GIVE_UP}", words(command)))
            };
            commands.into_iter().fold(Script::new().code(copy), step)
        }
        Steps::Own { tarball, commands, flags, .. } => {
            let unpack = tarball.iter().fold(Script::new(), |script, tarball| {
                script
                    .code(format_args!("tar -xf ../{} {OR_GIVE_UP}", quote(tarball)))
                    .code("top=$(dirname \"$PWD\"); set -- *")
                    .code(format_args!(
                        "[ $# -ne 1 ] || [ ! -d \"$1\" ] || cd \"./$1\" {OR_GIVE_UP}"
                    ))
                    .code(format_args!(
                        "[ ! -d \"$top/{SOURCES}\" ] || cp -pR \"$top/{SOURCES}/.\" ."
                    ))
            });
            let script = if tarball.is_some() { unpack } else { Script::new().code(copy) }
                .export(&compilers.variables(sources, flags));
            // Other tests of a suite may fail to compile.
            let (script, on_failure) = match sources.steps.make_a_suite() {
                true => (script.code("export MAKEFLAGS=-k"), ""),
                false => (script, OR_GIVE_UP),
            };
            let step = |script: Script, code: &String| {
                script.code(format_args!("sh -ec {} {on_failure}", quote(code)))
            };
            commands.iter().fold(script, step)
        }
    };
    Ok(script.code("export built=\"$PWD\""))
}

/// The recorded command, with the script's own build in place of the harness's, and with the user's
/// shell code given to each rank's shell, not to the one that starts the launcher.
fn launch(recorded: &str, program: &Program, steps: Option<&Steps>, case: &CaseResult) -> String {
    let params = &case.params;
    if let ProgramKind::Command(Command::Code(template)) = &program.kind {
        let (variables, code) = template.fill_code(params);
        let line = recorded.strip_prefix(&variables).unwrap_or(recorded);
        let args = words(program.args.iter().map(|word| word.fill(params)));
        let start = format!("{} {args}", code.trim()).trim_end().to_owned();
        let own_shell = in_own_shell(&format!("{variables}{start}"));
        // An older run may have recorded the code without its shell. An emulator can start only the program itself.
        return match line.strip_suffix(&start) {
            Some(launcher) if !case.emulated && !line.ends_with(&own_shell) => {
                format!("{launcher}{own_shell}")
            }
            _ => recorded.to_owned(),
        };
    }
    if program.suite.is_some() {
        // Each path into the build is a word, or follows an `=`. Quotes, if it has any, begin just before it.
        let cached = regex!(r"'/[^']*?/cache/[0-9a-f]{20}|/[^\s'=]*?/cache/[0-9a-f]{20}");
        let own = |found: &regex::Captures| {
            if found[0].starts_with('\'') { "\"$built\"'" } else { "\"$built\"" }
        };
        return cached.replace_all(recorded, own).into_owned();
    }
    let Some(name) = steps.and_then(|steps| steps.executable(params)) else {
        return recorded.to_owned();
    };
    let is_cached = |word: &String| {
        word.strip_suffix(&name).is_some_and(|folder| regex!("/cache/[0-9a-f]+/$").is_match(folder))
    };
    match shlex::Shlex::new(recorded).find(is_cached) {
        Some(cached) => {
            recorded.replacen(&quote(&cached), &format!("\"$built\"/{}", quote(&name)), 1)
        }
        None => recorded.to_owned(),
    }
}

/// What the harness would write into each rank's folder.
fn input_files(scenario: &Scenario, program: &Program, params: &Params) -> Vec<(String, String)> {
    let size = |size: &Option<Setting<u64>>| size.as_ref()?.value(params);
    let request = Request {
        ranks: scenario.matrix.ranks.first().copied().unwrap_or_default(),
        min_size: size(&scenario.min_size),
        max_size: size(&scenario.max_size),
        args: program.args.iter().map(|word| word.fill(params)).collect(),
        ..Request::default()
    };
    let invocation = program.known.as_ref().and_then(|known| known.invocation(&request, &[]).ok());
    invocation.map(|invocation| invocation.inputs).unwrap_or_default()
}

/// Quotes a path on a host for the shell. The path may start with `~/`.
fn path(typed: &str) -> String {
    typed
        .strip_prefix("~/")
        .map_or_else(|| quote(typed), |rest| format!("\"$HOME\"/{}", quote(rest)))
}
