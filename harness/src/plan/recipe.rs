//! How and where a program is built, and the key under which the hosts cache it.

use std::sync::{Arc, LazyLock};

use sha2::{Digest, Sha256};

use super::PlanContext;
use super::compilers::Compilers;
use super::variant::Variant;
use crate::config::scenario::{Sources, Steps};
use crate::model::{Found, HostFacts, InstallFacts, Library, Params};
use crate::support::text::file_name;

/// One build of a program.
#[derive(Clone)]
pub struct Recipe {
    /// A digest of the sources, the steps, the compiler and the MPI library.
    pub key: String,
    pub sources: Arc<Sources>,
    /// The host that builds it, which need not be one that runs it.
    pub host: usize,
    pub install: Arc<InstallFacts>,
    pub compiler: String,
    pub flags: Vec<String>,
    /// Relative to the build folder.
    pub executable: String,
}

pub type Host<'a> = (usize, &'a HostFacts);

static SHIM: LazyLock<Arc<Sources>> = LazyLock::new(|| {
    Arc::new(Sources::embedded(
        &[
            ("shim.c", include_str!("../../agent/shim.c")),
            ("shim.h", include_str!("../../agent/shim.h")),
            ("signals.c", include_str!("../../agent/signals.c")),
            ("spawn.c", include_str!("../../agent/spawn.c")),
            ("traffic.c", include_str!("../../agent/traffic.c")),
        ],
        &["-O1", "-ldl"],
    ))
});

pub fn sanitizer_flags(names: &[String]) -> Vec<String> {
    // Otherwise a finding is printed and the program exits 0.
    let flags = |name| [format!("-fsanitize={name}"), format!("-fno-sanitize-recover={name}")];
    names.iter().flat_map(flags).collect()
}

/// Makes a program that is linked against the library `built` look for it in the folders `run`, whatever run path the
/// wrapper adds after these. The linker itself still reads only the install that builds.
pub fn loader_flags(built: &Library, run: &[&str]) -> Vec<String> {
    let run_path = run.iter().flat_map(|folder| ["-rpath", folder]);
    let words = ["-rpath-link", built.folder()].into_iter().chain(run_path);
    words.flat_map(|word| ["-Xlinker", word]).map(str::to_owned).collect()
}

/// Whether some install has to have its programs built elsewhere.
pub fn needs_a_builder<'a>(mut hosts: impl Iterator<Item = &'a HostFacts>) -> bool {
    hosts.any(|host| {
        host.installs.iter().filter(|install| !install.is_unused).any(|install| {
            install.entry.build_with.is_some()
                || (install.compiler_problem().is_some() && !install.lacks_its_build())
        })
    })
}

pub fn program(
    (index, builder): (usize, &Arc<InstallFacts>),
    variant: &Variant,
    sources: &Arc<Sources>,
    sanitize: &[String],
    params: &Params,
) -> Result<Recipe, String> {
    let sanitizers = sanitizer_flags(sanitize);
    if let Some(Err(why)) = builder.samples.get(&sanitizers).filter(|_| !sanitize.is_empty()) {
        return Err(format!(
            "{} cannot build with {}: {why} (install the sanitizer's library)",
            builder.name, sanitizers[0]
        ));
    }
    let executable = sources.steps.executable(params).unwrap_or("program".into());
    let flags = [variant.flags.clone(), sanitizers].concat();
    let compiler = builder.mpicc.clone().unwrap_or_default();
    let recipe = Recipe::new(sources, (index, builder), compiler, flags, &executable);
    if let Steps::Compile { files, flags } = &sources.steps {
        recipe.compilers().commands(files, flags, &executable)?;
    }
    Ok(recipe)
}

/// The PMPI shim, or `None` where there is no compiler at all. It links no MPI, so the host's own `cc` will do.
pub fn shim(
    world: &PlanContext,
    host: Host,
    install: &Arc<InstallFacts>,
    variant: &Variant,
) -> Option<Recipe> {
    let (builder, compiler) =
        if host.1.has_tool("cc") && host.1.target == variant.target && !install.emulated {
            ((host.0, install), "cc".to_owned())
        } else {
            let builder = builder(world, host, install).ok()?;
            (builder, builder.1.mpicc.clone()?)
        };
    let shared = ["-shared", "-fPIC", "-Wl,--as-needed"].map(str::to_owned);
    let flags = variant.flags.iter().cloned().chain(shared);
    Some(Recipe::new(&SHIM, builder, compiler, flags.collect(), "pmpi_shim.so"))
}

/// Puts a program that is already on one host into its cache, from where it can be copied to others.
pub fn copy(host: usize, install: &Arc<InstallFacts>, found: &Found) -> Recipe {
    let name = file_name(&found.path);
    let sources = Arc::new(Sources::already_on_host(&found.path, name, &found.checksum));
    Recipe::new(&sources, (host, install), String::new(), Vec::new(), name)
}

/// The install itself, else the one that it names, else one of the same MPI, version and target.
pub fn builder<'a>(
    world: &PlanContext<'a>,
    host: Host,
    install: &'a Arc<InstallFacts>,
) -> Result<(usize, &'a Arc<InstallFacts>), String> {
    let reached =
        (0..world.facts.len()).filter_map(|index| Some((index, world.reached(index).ok()?)));
    let mut others = reached
        .flat_map(|(index, host)| host.installs.iter().map(move |other| (index, host, other)));
    if let Some((host_name, name)) = &install.entry.build_with {
        let named = others.find(|(_, host, other)| host.name == *host_name && other.name == *name);
        let (index, _, other) = named
            .ok_or(format!("`build_with` names {name} on {host_name}, which is not to be had (check it with `harness doctor`)"))?;
        return match other.compiler_problem() {
            Some(trouble) => Err(trouble),
            None if other.target != install.target => Err(format!(
                "{name} on {host_name} builds for another machine than {} (name another in `build_with`)",
                install.name
            )),
            None => Ok((index, other)),
        };
    }
    let Some(trouble) = install.compiler_problem() else { return Ok((host.0, install)) };
    // A compiler that the inventory declares is used even so, so that its failure is reported with its log.
    if install.mpicc.is_some() && !install.discovered && host.1.has_tool("cc") {
        return Ok((host.0, install));
    }
    let identity =
        |install: &'a InstallFacts| (install.target, &install.build.family, &install.build.version);
    let twin = others.find(|(_, _, other)| {
        other.compiler_problem().is_none() && identity(other) == identity(install)
    });
    twin.map(|(index, _, other)| (index, other)).ok_or(format!(
        "{trouble}, and no other host can build for it (install a compiler, or set `build_with`)"
    ))
}

impl Recipe {
    fn new(
        sources: &Arc<Sources>,
        (host, install): (usize, &Arc<InstallFacts>),
        compiler: String,
        flags: Vec<String>,
        executable: &str,
    ) -> Self {
        let inputs = [&sources.digest, &install.fingerprint, &compiler].into_iter().chain(&flags);
        let digest = inputs
            .fold(Sha256::new(), |digest, input| digest.chain_update(input).chain_update([0]));
        let key = hex::encode(&digest.finalize()[..10]);
        Self {
            key,
            sources: Arc::clone(sources),
            host,
            install: Arc::clone(install),
            compiler,
            flags,
            executable: executable.to_owned(),
        }
    }

    pub fn compilers(&self) -> Compilers<'_> {
        Compilers { install: &self.install, c: &self.compiler, flags: &self.flags }
    }

    /// The key, and then all that the build has to make. One build may serve a whole suite.
    pub fn cache_entry(&self) -> Vec<String> {
        let made = match &self.sources.steps {
            _ if self.sources.benchmarks.is_some() => Vec::new(),
            Steps::Compile { .. } => vec![self.executable.clone()],
            Steps::Own { executable, .. } => executable.values().collect(),
        };
        [vec![self.key.clone()], made].concat()
    }

    /// Whether it only copies a program that the host has already.
    pub fn is_a_copy(&self) -> bool {
        self.compiler.is_empty()
    }

    /// A suite's test may start one of the host's own programs, such as an interpreter.
    pub fn has_its_executable(&self) -> bool {
        !self.executable.starts_with('/')
    }

    pub fn folder_in_workdir(&self) -> String {
        format!("cache/{}", self.key)
    }

    pub fn path_in_workdir(&self) -> String {
        format!("{}/{}", self.folder_in_workdir(), self.executable)
    }
}
