//! The survey of one MPI install: its tools, what it builds, and the programs that may go with it.

use std::collections::BTreeMap;

use camino::Utf8Path;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::session::Result;
use super::{HostSession, SurveyError, SurveyRequest, build_log};
use crate::hosts::remote::{Connection, Error, Parts};
use crate::model::{
    Binary, Folders, Found, Install, InstallFacts, Library, Origin, Sample, Target,
};
use crate::support::script::{self, Script};
use crate::{mpi, programs};

/// The parts that each begin the description of one binary.
const BINARIES: &[&str] = &["sample", "own-program", "program", "command"];

/// Sets up an install's environment, in a subshell, so that it never leaks into another's.
pub fn enter(install: &Install) -> Script {
    let mut script = Script::new();
    if let Some(setup) = &install.setup {
        script = script.code(format_args!("run_setup {} || exit", script::quote(setup)));
    }
    script = script.code("library_path_alone=${LD_LIBRARY_PATH:-}");
    if let Some(prefix) = &install.prefix {
        script = script.call("use_prefix", [prefix]);
    }
    script.export(&install.env)
}

/// Fails only if the host is lost. An install that cannot be used says why in its facts.
pub async fn survey(
    session: &HostSession,
    entry: Install,
    wants: &SurveyRequest,
) -> Result<InstallFacts, Error> {
    let entry = with_absolute_paths(entry, &*session.connection().await?);
    let named = InstallFacts {
        name: entry.name.clone(),
        emulated: entry.is_emulated(),
        entry,
        ..InstallFacts::default()
    };
    match examine(session, named.clone(), wants).await {
        Ok(facts) => Ok(facts),
        Err(SurveyError::Remote(lost @ Error::Lost(_))) => Err(lost),
        Err(why) => {
            let (error, is_too_slow) = (Some(why.to_string()), why.is_timeout());
            Ok(InstallFacts { error, is_too_slow, ..named })
        }
    }
}

async fn examine(
    session: &HostSession,
    named: InstallFacts,
    wants: &SurveyRequest,
) -> Result<InstallFacts> {
    let connection = session.connection().await?;
    let reply = session.survey_step(script(&named.entry, wants)).await?.checked()?;
    let parts = reply.parts();
    let libraries = Libraries { session, sysroot: named.entry.sysroot.as_deref() };

    let mut samples = BTreeMap::new();
    for group in parts.groups("sample", BINARIES) {
        samples.insert(flags_of(group), sample(group, &libraries).await?);
    }
    let plain = samples.get(&Vec::new()).and_then(|sample| sample.as_ref().ok()).cloned();
    let component_path = parts.text("component-path").unwrap_or_default();
    let folders = Folders::of_entry(&named.entry, parts.text("real-prefix"), &component_path);
    let (library, program) = own_library(parts, plain.as_ref(), &folders, &libraries).await?;
    // Whatever the host has beside them, the run names these packages as what it tested.
    if named.entry.packages().is_some()
        && let Some(Library { path, .. }) =
            library.as_ref().filter(|it| folders.is_outside_the_prefix(&it.path))
    {
        return Err(Error::Refused(format!(
            "its programs load {path}, which is in none of its packages"
        ))
        .into());
    }

    let launcher_target = parts.before(BINARIES).bytes("header").and_then(Target::from_elf_header);
    let describe = async |library: Option<&Library>, program: Option<Parts<'_>>, borrowed| {
        let dependencies =
            program.map(|it| Binary::from_parts(it, "loads").loads).unwrap_or_default();
        let launcher = parts.text("launcher").unwrap_or_default();
        Ok::<_, SurveyError>(mpi::Reports {
            launcher_is_foreign: library
                .is_some_and(|it| !came_with(it, &launcher, launcher_target)),
            launcher,
            launcher_version: parts.text("version").unwrap_or_default(),
            library: library.map(|library| library.path.clone()),
            library_version: program.and_then(|it| it.text("library-version")).unwrap_or_default(),
            plugins: plugins(&connection, &dependencies, libraries.sysroot).await?,
            dependencies,
            answers: mpi::queries()
                .filter_map(|query| {
                    Some((query.name.to_owned(), parts.text(&format!("answer {}", query.name))?))
                })
                .collect(),
            launchers_answers: borrowed,
        })
    };
    // A library that was found through the launcher's tools is the one that they describe.
    let is_by_tools = program.is_some_and(|program| program.has("own-program"));
    let borrowed = parts.texts("beside-launcher").filter(|_| !is_by_tools).collect();
    let reports = describe(library.as_ref(), program, borrowed).await?;

    // `-m32` leads to another build, of which the install's tools know nothing.
    for group in parts.groups("sample", BINARIES) {
        if let Some(Ok(sample)) = samples.get_mut(&flags_of(group))
            && sample.library != library
        {
            let borrowed = reports.answers.keys().cloned().collect();
            let reports = describe(sample.library.as_ref(), Some(group), borrowed).await?;
            sample.build = mpi::identify(&reports).ok();
        }
    }

    let build = match mpi::identify(&reports) {
        Ok(build) => build,
        Err(why) => {
            let is_something_else = session.entry.installs.is_none();
            return Ok(InstallFacts { error: Some(why), is_something_else, ..named });
        }
    };

    let (mut programs, mut commands) = (Vec::new(), BTreeMap::new());
    for group in parts.groups("program", BINARIES) {
        programs.push(found(group, "program", &libraries).await?);
    }
    for group in parts.groups("command", BINARIES).filter(|group| group.has("path")) {
        let name = group.text("command").unwrap_or_default();
        commands.insert(name, found(group, "path", &libraries).await?);
    }
    let Install { setup, prefix, env, .. } = &named.entry;
    let (compiler, files) = (parts.text("compiler"), parts.text("build-files"));
    let toolchain = format!("{:?}", (compiler, files, &library, setup, prefix, env));
    Ok(InstallFacts {
        build,
        mpiexec: parts.text("mpiexec").unwrap_or_default(),
        mpicc: parts.text("mpicc"),
        mpicxx: parts.text("mpicxx"),
        mpifort: parts.text("mpifort"),
        compiler_version: parts.text("compiler").as_deref().and_then(compiler_version),
        dependencies: parts.text("dependencies").as_deref().map(dependencies),
        fingerprint: hex::encode(Sha256::digest(toolchain)),
        target: plain
            .and_then(|sample| sample.target)
            .or(library.as_ref().and_then(|library| library.target))
            .or(launcher_target),
        missing_benchmarks: parts.texts("missing").collect(),
        launcher_target,
        folders,
        library,
        samples,
        programs,
        commands,
        ..named
    })
}

/// From what `mpicc -show` printed, and then `mpicc --version`.
fn compiler_version(answers: &str) -> Option<String> {
    let has_a_version = |line: &&str| regex::regex!(r"\d\.\d").is_match(line);
    answers.lines().skip(1).find(has_a_version).map(|line| format!("{:.200}", line.trim()))
}

/// A line is a name and what that library says of itself: `PMIx OpenPMIx 4.2.2 (PMIx Standard: 4.2)`.
fn dependencies(answers: &str) -> BTreeMap<String, String> {
    let found =
        regex::regex!(r"(?m)^(PMIx|UCX|libfabric) [^\d\n]*(\d\S{0,40})").captures_iter(answers);
    let versions = found.map(|found| (found[1].to_owned(), found[2].to_owned()));
    versions.unique_by(|(name, _)| name.clone()).collect()
}

fn flags_of(sample: Parts) -> Vec<String> {
    sample.text("sample").unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

/// The install's core library, and the description of a program that loads it: the plain sample,
/// else one of the MPI's own.
async fn own_library<'a>(
    parts: Parts<'a>,
    plain: Option<&Sample>,
    folders: &Folders,
    libraries: &Libraries<'_>,
) -> Result<(Option<Library>, Option<Parts<'a>>)> {
    let loaded = |program| Binary::from_parts(program, "loads").mpi_library().map(str::to_owned);
    let program = match plain {
        Some(_) => parts.groups("sample", BINARIES).next(),
        None => parts.groups("own-program", BINARIES).find(|program| loaded(*program).is_some()),
    };
    let installed =
        parts.texts("installed").filter(|it| mpi::is_library_of_an_mpi(it)).collect_vec();
    let cores = || installed.iter().filter(|path| mpi::is_mpi_library(path));
    let in_prefix = cores().next().map(String::as_str);
    let Some(program) = program else { return Ok((libraries.of(in_prefix).await?, None)) };
    let library = libraries.of(loaded(program).as_deref()).await?;

    // A prefix that has no library of an MPI only wraps one that is elsewhere.
    let is_stray = |it: &&Library| folders.is_outside_the_prefix(&it.path) && !installed.is_empty();
    let Some(stray) = library.as_ref().filter(is_stray) else {
        return Ok((library, Some(program)));
    };
    for core in cores() {
        if libraries.of(Some(core)).await?.is_some_and(|core| core.is(stray)) {
            return Ok((library, Some(program)));
        }
    }
    if plain.is_none() && in_prefix.is_some() {
        return Ok((libraries.of(in_prefix).await?, None));
    }
    let path = &stray.path;
    let why = format!("its programs load {path}, which is another MPI's and not under its prefix");
    Err(Error::Refused(why).into())
}

/// Whether a library and a launcher can be of one build, by their machine and their folders.
fn came_with(library: &Library, launcher: &str, launcher_target: Option<Target>) -> bool {
    let prefix = Utf8Path::new(launcher).ancestors().nth(2);
    prefix.is_some_and(|prefix| Utf8Path::new(&library.path).starts_with(prefix))
        && library.target.zip(launcher_target).is_none_or(|(own, launchers)| own == launchers)
}

fn script(install: &Install, wants: &SurveyRequest) -> Script {
    let Install { prefix, mpiexec, mpicc, mpicxx, mpifort, .. } = install;
    let named =
        [prefix, mpiexec, mpicc, mpicxx, mpifort].map(|path| path.as_deref().unwrap_or_default());
    let mut script = Script::new()
        .code("inherited=${OMPI_MCA_mca_base_component_path:-}")
        .code(enter(install))
        .code("reply_component_path \"$inherited\"")
        .code(use_emulator(install))
        .code("use_job \"$harness_id\" && cd \"$here\" && loads='' library_version='' || exit")
        .code(format_args!("find_tools {} || exit", script::words(named)));
    let try_compiler = "[ -z \"$mpicc\" ] || try_compiler";
    let sysroot = script::quote(install.sysroot.as_deref().unwrap_or_default());
    script =
        script.code(try_compiler).code(format_args!("ask_dependencies {sysroot} >dependencies &"));
    for query in mpi::queries() {
        let ask = format!("is_among_versions {} || ask", script::words(query.not_under));
        script = script.call(&ask, [query.name].iter().chain(query.command));
    }
    script = script.code("wait $!; cat dependencies");
    for flags in &wants.flags {
        script = script.call(try_compiler, flags);
    }
    script = script.code("[ -x sample ] || reply_own_programs");
    for command in &wants.commands {
        script = script.call("reply_command", [command]);
    }
    if wants.programs.is_empty() {
        return script.code("true");
    }
    script = script.code(look_for(wants));
    for path in &install.benchmarks {
        script = script.call("find_listed", [path]);
    }
    let under_prefix =
        programs::UNDER_PREFIX.iter().map(|glob| format!("\"$prefix\"/{glob}")).join(" ");
    script
        .code(format_args!("find_programs prefix {under_prefix}"))
        .code("find_on_path")
        .code(format_args!("find_programs elsewhere {}", programs::SYSTEM_WIDE.join(" ")))
        .code("true")
}

fn use_emulator(install: &Install) -> Script {
    Script::new()
        .code(format_args!("emulate() {{ {} \"$@\"; }}", script::words(&install.emulator)))
        .set("emulated", if install.is_emulated() { "yes" } else { "" })
}

fn look_for(wants: &SurveyRequest) -> Script {
    Script::new()
        .set("wanted", wants.programs.iter().join(" "))
        .set("markers", programs::DIALECT_MARKERS.join("\n"))
}

/// Searches one more folder as if the install listed it under `benchmarks`. The paths are relative to it.
pub async fn programs_in(
    session: &HostSession,
    install: &Install,
    folder: &str,
    wants: &SurveyRequest,
) -> Result<Vec<Found>> {
    let script = enter(install)
        .code(use_emulator(install))
        .code(look_for(wants))
        .code(format_args!("cd {} || exit", script::quote(folder)))
        .code("find_listed .; true");
    let reply = session.survey_step(script).await?.checked()?;
    let libraries = Libraries { session, sysroot: install.sysroot.as_deref() };
    let mut programs = Vec::new();
    for group in reply.parts().groups("program", BINARIES) {
        let found = found(group, "program", &libraries).await?;
        programs.push(Found { path: found.path.trim_start_matches("./").to_owned(), ..found });
    }
    Ok(programs)
}

fn with_absolute_paths(mut install: Install, connection: &Connection) -> Install {
    let Install { prefix, mpiexec, mpicc, mpicxx, mpifort, sysroot, benchmarks, emulator, .. } =
        &mut install;
    let named = [prefix, mpiexec, mpicc, mpicxx, mpifort, sysroot].into_iter().flatten();
    for path in named.chain(benchmarks).chain(emulator) {
        *path = connection.expand(path);
    }
    install
}

struct Libraries<'a> {
    session: &'a HostSession,
    sysroot: Option<&'a str>,
}

impl Libraries<'_> {
    async fn of(&self, path: Option<&str>) -> Result<Option<Library>> {
        match path {
            Some(path) => self.session.library(path, self.sysroot).await.map(Some),
            None => Ok(None),
        }
    }
}

async fn sample(group: Parts<'_>, libraries: &Libraries<'_>) -> Result<Result<Sample, String>> {
    if let Some(log) = group.text("unbuilt").or(group.text("unrunnable")) {
        return Ok(Err(build_log::compiler_error(&log)));
    }
    let binary = Binary::from_parts(group, "loads");
    let library = libraries.of(binary.mpi_library()).await?;
    Ok(Ok(Sample { target: binary.target, library, build: None }))
}

async fn found(group: Parts<'_>, path: &str, libraries: &Libraries<'_>) -> Result<Found> {
    let binary = Binary::from_parts(group, "loads");
    Ok(Found {
        path: group.text(path).unwrap_or_default(),
        origin: match group.text("origin").as_deref() {
            Some("listed") => Origin::Listed,
            Some("prefix") => Origin::UnderPrefix,
            _ => Origin::Elsewhere,
        },
        library: libraries.of(binary.mpi_library()).await?,
        built_against: libraries.of(Binary::from_parts(group, "loads-alone").mpi_library()).await?,
        checksum: group.text("checksum").unwrap_or_default(),
        markers: group.text("markers").unwrap_or_default().lines().map(str::to_owned).collect(),
        binary,
    })
}

async fn plugins(
    connection: &Connection,
    dependencies: &[String],
    sysroot: Option<&str>,
) -> Result<Vec<String>, Error> {
    // Those of the C library's folder belong to whatever else is installed there.
    let relevant = dependencies
        .iter()
        .filter(|path| ["/libuc", "/libfabric", "/libmpi"].iter().any(|name| path.contains(name)));
    let folders = relevant.filter_map(|path| Utf8Path::new(path).parent()).unique();
    let folders = folders.map(|folder| match sysroot {
        Some(sysroot) if !folder.starts_with(sysroot) => format!("{sysroot}{folder}"),
        _ => folder.to_string(),
    });
    let reply =
        connection.request(Script::new().call("reply_plugins", folders.collect_vec())).await?;
    Ok(reply.parts().texts("plugin").collect())
}
