//! Which file a case runs, and whether that file, the library and the launcher belong together.

use std::sync::Arc;

use camino::Utf8Path;
use itertools::Itertools;

use super::benchmarks::{self, FromSource};
use super::cell::Cell;
use super::variant::Variant;
use super::{AbiPair, Executable, Recipe, recipe};
use crate::config::scenario::{Command, ProgramKind, Template};
use crate::model::{Found, HostFacts, InstallFacts, Library, Origin, Params, Target};
use crate::support::text::file_name;
use crate::{mpi, programs};

const HOW_TO_BUILD: &str = "to have it built, give its source tarball or folder with --benchmarks SOURCE, or as `benchmarks: {source: SOURCE}` in the inventory";

/// The executable that a case runs, with what is known of it.
pub struct Resolved {
    pub executable: Executable,
    /// The words of a `command` after the first.
    pub args: Vec<String>,
    pub markers: Vec<String>,
    pub notes: Vec<String>,
    /// What the ranks need in order to load the right library.
    pub env: Vec<(String, String)>,
    /// Why launching it could only hang or fail.
    pub launch_mismatch: Option<String>,
}

pub fn resolve(
    cell: &Cell,
    (index, host): (usize, &HostFacts),
    install: &Arc<InstallFacts>,
    variant: &Variant,
    params: &Params,
) -> Result<Resolved, String> {
    let program = cell.program;
    let library = variant.library.as_ref();
    let plain = |executable| Resolved {
        executable,
        args: Vec::new(),
        markers: Vec::new(),
        env: Vec::new(),
        notes: Vec::from_iter(library.and_then(|it| mpi::mismatch(&install.build, &it.path))),
        launch_mismatch: variant.target.and_then(|target| launcher_mismatch(install, target)),
    };
    let sanitize = &cell.scenario.sanitize;
    let unsanitized =
        || format!("{} is not built from source, so it cannot be sanitized", program.name);
    if !sanitize.is_empty() && matches!(program.kind, ProgramKind::Command(_) | ProgramKind::Abi) {
        return Err(unsanitized());
    }
    let built = |recipe: Recipe| {
        let path = match recipe.has_its_executable() {
            true => format!("{}/{}", host.workdir, recipe.path_in_workdir()),
            false => recipe.executable.clone(),
        };
        plain(Executable::Built { recipe, path })
    };
    let other = other_builder(cell, install);
    let of_other = other.map(|other| building_for(other, install, variant)).transpose()?;
    let (maker, as_made) = other.zip(of_other.as_ref()).unwrap_or((install, variant));
    let of_test = cell.portion.suite_test().and_then(|test| test.executable.as_ref());
    match &program.kind {
        ProgramKind::Built(sources) => {
            let builder = recipe::builder(cell.world, (index, host), maker)?;
            let recipe = recipe::program(builder, as_made, sources, sanitize, params)?;
            Ok(built(Recipe {
                executable: of_test.cloned().unwrap_or(recipe.executable),
                ..recipe
            }))
        }
        ProgramKind::Installed(file_names) => {
            let name = program.known.as_ref().map_or(program.name.as_str(), |known| known.name());
            let installed = match sanitize[..] {
                [] => benchmark(name, file_names, maker, as_made),
                _ => Err(unsanitized()),
            };
            let is_listed = installed.as_ref().is_ok_and(|found| found.origin == Origin::Listed);
            let from_source = benchmarks::from_source(
                cell,
                (index, host),
                (maker, as_made),
                (name, file_names),
                is_listed,
            );
            let (mut resolved, markers, notes) = match (from_source, installed) {
                // Until its binary can be read, a benchmark is taken to have every option.
                (Ok(FromSource { recipe, found: None, notes }), _) => {
                    let markers = programs::DIALECT_MARKERS.iter().map(|it| (*it).to_owned());
                    (plain(Executable::Unbuilt(recipe)), markers.collect(), notes)
                }
                (Ok(FromSource { recipe, found: Some(found), notes }), _) => {
                    let mut resolved = built(recipe);
                    if let Some(why) = for_another_machine(found, install, variant) {
                        let advice = "the steps of its build must use $CC and $CFLAGS";
                        resolved.launch_mismatch = Some(format!("{why}; {advice}"));
                    }
                    (resolved, found.markers.clone(), notes)
                }
                (Err(mut notes), Ok(found)) => {
                    notes.extend(mismatch(found, maker, as_made));
                    (plain(Executable::Path(found.path.clone())), found.markers.clone(), notes)
                }
                (Err(obstacles), Err(why)) if obstacles.is_empty() => {
                    return Err(format!("{why}; {HOW_TO_BUILD}"));
                }
                (Err(obstacles), Err(why)) => {
                    return Err(format!("{why}; {}", obstacles.join("; ")));
                }
            };
            resolved.notes.extend(notes);
            // A prefix or a set-up has put the install's library on the loader's path already.
            let has_no_path = install.entry.prefix.is_none() && install.entry.setup.is_none();
            let unlisted = library.filter(|_| other.is_some() && has_no_path);
            resolved.env.extend(unlisted.map(|it| ("LD_LIBRARY_PATH".into(), it.folder().into())));
            Ok(Resolved { markers, ..resolved })
        }
        ProgramKind::Abi => Err(format!("{} is not launched", program.name)),
        ProgramKind::Command(_) if other.is_some() => Err(format!(
            "{} is a command, so {} cannot build it (give it a `source`, or leave `built_with` out)",
            program.name, maker.name
        )),
        ProgramKind::Command(command) => {
            let missing = |name| {
                format!(
                    "there is no command {name} on {} (install it, or give its path)",
                    host.name
                )
            };
            let find = |name| install.commands.get(&name).ok_or_else(|| missing(name));
            let found = program.executable(cell.portion.suite_test()).map(find).transpose()?;
            let of_test = of_test.map(|path| Command::Words(vec![Template::fixed(path)]));
            let (executable, args) =
                start(of_test.as_ref().unwrap_or(command), found, install, params)?;
            let resolved = Resolved { args, ..plain(executable) };
            let Some(found) = found else { return Ok(resolved) };
            // With `mpi` left open, a command goes with the install that it is linked against.
            let (path, name) = (&found.path, &install.name);
            let is_its_own = |other: &&Arc<InstallFacts>| {
                let libraries = other.library.as_ref().zip(found.library.as_ref());
                libraries.is_some_and(|(own, loaded)| own.is(loaded))
            };
            if cell.choice.asked.mpi.is_none()
                && !variant.owns(found.library.as_ref())
                && let Some(other) = host.installs.iter().find(is_its_own)
            {
                return Err(format!(
                    "{path} is linked against {}, not {name} (name it in `mpi` to try it anyway)",
                    other.name
                ));
            }
            let launch_mismatch = for_another_machine(found, install, variant);
            let notes = mismatch(found, install, variant).into_iter().collect();
            let launch_mismatch = launch_mismatch.or(resolved.launch_mismatch);
            Ok(Resolved { launch_mismatch, notes, ..resolved })
        }
    }
}

fn for_another_machine(found: &Found, install: &InstallFacts, variant: &Variant) -> Option<String> {
    let (path, name) = (&found.path, &install.name);
    let (built, wanted) = found.binary.target.zip(variant.target)?;
    (built != wanted)
        .then(|| format!("{path} is a {built} program, and this case is for {name} as {wanted}"))
}

fn other_builder<'a>(cell: &Cell<'a>, install: &InstallFacts) -> Option<&'a Arc<InstallFacts>> {
    let builder = cell.choice.built_with.as_ref()?.install.as_ref();
    builder.filter(|builder| builder.name != install.name)
}

/// What an `abi` case compares.
pub fn abi_pair(
    cell: &Cell,
    host: usize,
    install: &Arc<InstallFacts>,
    variant: &Variant,
) -> Result<AbiPair, String> {
    let advice = "name the last release with `built_with`";
    let old = other_builder(cell, install).ok_or_else(|| {
        format!("there is no other install to compare {} with ({advice})", install.name)
    })?;
    let (_, built, run) = side_by_side(old, install, variant)?;
    if built.path == run.path {
        return Err(format!(
            "{} and {} are one install, with {} ({advice})",
            old.name, install.name, run.path
        ));
    }
    Ok(AbiPair { host, old: (Arc::clone(old), built), new: (Arc::clone(install), run) })
}

/// `builder` at the word size of `variant`, its library, and that of `install`.
fn side_by_side(
    builder: &InstallFacts,
    install: &InstallFacts,
    variant: &Variant,
) -> Result<(Variant, Arc<Library>, Arc<Library>), String> {
    let (name, runner) = (&builder.name, &install.name);
    let made = Variant::new(builder, variant.target.map(|target| target.bits))?;
    if made.target != variant.target {
        return Err(format!(
            "{name} builds for another machine than {runner} (name another install in `built_with`)"
        ));
    }
    match made.library.clone().zip(variant.library.clone()) {
        Some((built, run)) => Ok((made, built, run)),
        None => Err(format!(
            "{name} and {runner} do not both have a shared MPI library (build both with --enable-shared)"
        )),
    }
}

/// `builder` as it makes programs that `install` is to run, or why the two do not go together.
fn building_for(
    builder: &InstallFacts,
    install: &InstallFacts,
    variant: &Variant,
) -> Result<Variant, String> {
    let (name, runner) = (&builder.name, &install.name);
    let (mut made, built, run) = side_by_side(builder, install, variant)?;
    let (wanted, offered) = (built.soname(), run.soname());
    if wanted != offered {
        return Err(format!(
            "programs built with {name} need {wanted}, and {runner} has {offered}, so they must be rebuilt"
        ));
    }
    made.flags.extend(recipe::loader_flags(&built, &[run.folder()]));
    // A C library works only with its own loader.
    match (&install.entry.native_root, &builder.entry.native_root) {
        (Some(root), _) => {
            made.flags.push(format!("-Wl,-dynamic-linker,{root}/loader,--disable-new-dtags"))
        }
        (None, Some(_)) => {
            let advice = format!("make {runner} from Debian's `packages` too");
            return Err(format!("programs built with {name} need its own C library ({advice})"));
        }
        (None, None) => {}
    }
    Ok(made)
}

fn start(
    command: &Command,
    found: Option<&Found>,
    install: &InstallFacts,
    params: &Params,
) -> Result<(Executable, Vec<String>), String> {
    match command {
        Command::Words(words) => {
            let mut words = words.iter().map(|word| word.fill(params));
            let named = words.next().unwrap_or_default();
            Ok((Executable::Path(found.map_or(named, |found| found.path.clone())), words.collect()))
        }
        Command::Code(code) => {
            let (variables, code) = code.fill_code(params);
            if install.emulated && !Command::is_simple(&code) {
                let why = "an emulator can start one program, not a compound shell command";
                return Err(why.into());
            }
            let path = found.map(|found| found.path.clone());
            Ok((Executable::Code { variables, code, path }, Vec::new()))
        }
    }
}

/// Open MPI's launcher and ranks share memory and exchange raw structures, so both need one word size.
fn launcher_mismatch(install: &InstallFacts, target: Target) -> Option<String> {
    let launcher = install.launcher_target.filter(|launcher| launcher.bits != target.bits)?;
    install.build.launcher_needs_same_word_size().then(|| {
        format!("the ranks would be {target} and their launcher {} is {launcher}, so the job would hang; name the install's own mpiexec", install.mpiexec)
    })
}

/// A benchmark that was discovered goes only with the MPI that it was built against. One that the
/// inventory lists may have been built against another install of the family.
pub fn benchmark<'a>(
    name: &str,
    file_names: &[String],
    install: &'a InstallFacts,
    variant: &Variant,
) -> Result<&'a Found, String> {
    let is_named =
        |found: &&Found| file_names.iter().any(|wanted| file_name(&found.path) == wanted);
    let named = install.programs.iter().filter(is_named).collect_vec();
    let runnable = named
        .iter()
        .filter(|found| found.binary.target.is_none() || found.binary.target == variant.target);
    let shared_prefix = ["/usr/bin/", "/usr/local/bin/"];
    let rank = |found: &Found| {
        let loads_own = variant.owns(found.library.as_ref());
        let built_for_it =
            found.built_against.is_none() || variant.owns(found.built_against.as_ref());
        let needed = found.binary.mpi_library().or(found.binary.missing_mpi_library());
        let is_shared = shared_prefix.iter().any(|folder| found.path.starts_with(folder));
        match found.origin {
            Origin::Listed if loads_own => Some(0),
            Origin::Listed if needed.is_none_or(|library| is_of_family(library, install)) => {
                Some(1)
            }
            Origin::UnderPrefix if loads_own => Some(2),
            Origin::Elsewhere if loads_own && built_for_it => Some(3),
            // Linked statically, and installed with this MPI.
            Origin::UnderPrefix if needed.is_none() && !is_shared => Some(4),
            _ => None,
        }
    };
    let ranked = runnable.filter_map(|found| Some((rank(found)?, *found)));
    if let Some((_, found)) = ranked.min_by_key(|(rank, _)| *rank) {
        return Ok(found);
    }
    let mut reason = format!("no {name} was found for {}", install.name);
    if let Some(found) = named.first() {
        let built_against = found.built_against.as_ref().map(|library| library.path.as_str());
        reason += &match (found.binary.target, built_against.or(found.binary.missing_mpi_library()))
        {
            (Some(target), _) if Some(target) != variant.target => {
                format!(" ({} is {target})", found.path)
            }
            (_, Some(library)) => format!(" ({} is linked against {library})", found.path),
            _ => format!(" (nothing ties {} to it; list it under `benchmarks`)", found.path),
        };
    }
    reason.extend(install.missing_benchmarks.iter().map(|path| format!("; there is no {path}")));
    Err(reason)
}

fn is_of_family(library: &str, install: &InstallFacts) -> bool {
    let stem = |path: &str| Utf8Path::new(path).file_prefix().map(str::to_owned);
    mpi::mismatch(&install.build, library).is_none()
        && install.library.as_ref().is_none_or(|own| stem(&own.path) == stem(library))
}

fn mismatch(found: &Found, install: &InstallFacts, variant: &Variant) -> Option<String> {
    let (path, name) = (&found.path, &install.name);
    if let Some(missing) = found.binary.missing.first() {
        return Some(format!("{path} needs {missing}, which is not found"));
    }
    let loaded = found.library.as_ref()?;
    let loads = &loaded.path;
    if let Some(mismatch) = mpi::mismatch(&install.build, loads) {
        return Some(mismatch);
    }
    if variant.library.is_some() && !variant.owns(Some(loaded)) {
        return Some(format!("mismatch: {path} loads {loads}, which is not the library of {name}"));
    }
    let other = found.built_against.as_ref()?;
    (!other.is(loaded) && found.origin != Origin::UnderPrefix).then(|| {
        format!("mismatch: {path} was built against {} and runs with {name}'s {loads}", other.path)
    })
}
