//! `harness doctor`: what each host has, what it lacks, and how to mend it.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::{Access, HostFacts, InstallFacts};
use crate::plan::Abilities;
use crate::report::diagnosis::labelled;
use crate::report::host::facts;
use crate::support::text::{indented, printable};

const SMALL_SHM: u64 = 256 << 20;
const SMALL_DISK: u64 = 1 << 30;

pub fn of_host(host: &HostFacts, abilities: impl Fn(&Arc<InstallFacts>) -> Abilities) -> String {
    let mut text = match &host.error {
        Some(error) if host.is_too_slow => labelled(&[("error", error.clone())]),
        Some(error) => labelled(&[("error", error.clone()), ("to mend", "make `ssh HOST true` work without a prompt, and check the host's `setup` and `workdir`".into())]),
        None => labelled(&facts(host)) + &labelled(&advice(host).into_iter().map(|advice| ("to mend", advice)).collect_vec()),
    };
    for install in &host.installs {
        text +=
            &format!("\n{}\n{}", install.name, indented(&of_install(install, &abilities), "  "));
    }
    section(&host.name, &text)
}

/// `checks` has each host but the first, and why the launcher's SSH cannot reach it.
pub fn of_cluster(name: &str, checks: &[(String, Option<String>)]) -> String {
    let reached =
        checks.iter().filter(|(_, trouble)| trouble.is_none()).map(|(host, _)| host).join(", ");
    let reached =
        (!reached.is_empty()).then(|| ("node ssh", format!("its first host reaches {reached}")));
    let unreached = checks.iter().filter_map(|(host, trouble)| {
        let advice = "give the first host a key for it, or set `node_ssh` and `address`";
        let trouble = trouble.as_ref()?;
        Some(("to mend", format!("its first host cannot reach {host}: {trouble}; {advice}")))
    });
    let lines = reached.into_iter().chain(unreached).collect_vec();
    section(&format!("cluster {name}"), &labelled(&lines))
}

fn section(title: &str, text: &str) -> String {
    format!("{}\n{}", console::style(printable(title)).bold(), indented(&printable(text), "  "))
}

fn advice(host: &HostFacts) -> Vec<String> {
    let devices = &host.devices;
    let has_rdma = !devices.infiniband.is_empty();
    let denied = [("knem", devices.knem), ("xpmem", devices.xpmem), ("mx0", devices.mx)]
        .into_iter()
        .filter(|(_, access)| *access == Access::Denied);
    let checks = [
        (
            host.installs.is_empty(),
            "no MPI was found; install one, or declare it under `mpi` in the inventory",
        ),
        (
            host.limits.core == "0",
            "the hard core limit is 0, so crashes leave no core; raise it in /etc/security/limits.conf",
        ),
        (
            !host.has_tool("eu-stack") && !host.has_tool("gdb"),
            "without elfutils or gdb, cores are unwound on the controller and hung ranks are made to dump core; install elfutils to spare that",
        ),
        (
            !host.has_tool("flock"),
            "without flock, two runs may time their benchmarks here at once; install util-linux",
        ),
        (!host.has_tool("gzip"), "cores cannot be brought back without gzip; install it"),
        (!host.has_tool("tar"), "programs cannot be built or copied here without tar; install it"),
        (
            !host.has_tool("sha256sum"),
            "libraries get no checksum without sha256sum; install coreutils",
        ),
        (
            devices.ptrace_scope.is_some_and(|scope| scope > 0) && !host.root,
            "Yama keeps debuggers from attaching, and may keep CMA from working; set kernel.yama.ptrace_scope to 0",
        ),
        (
            host.shm.is_none_or(|shm| shm.free_bytes < SMALL_SHM),
            "/dev/shm has under 256 MiB free, so shared memory may end in SIGBUS; enlarge it (docker run --shm-size)",
        ),
        (
            host.disk.is_some_and(|disk| disk.free_bytes < SMALL_DISK),
            "the work directory has under 1 GiB free, so large cores will be cut; set `workdir`",
        ),
        (
            has_rdma && host.limits.memlock != "unlimited",
            "InfiniBand needs locked memory; set memlock to unlimited in /etc/security/limits.conf",
        ),
        (
            has_rdma && !devices.infiniband.iter().any(|port| port.active),
            "no InfiniBand port is active; check the cable and the subnet manager",
        ),
    ];
    let denied = denied.map(|(name, _)| {
        format!("this user may not read and write /dev/{name}; change its mode or group")
    });
    let applicable = checks.into_iter().filter(|(applies, _)| *applies);
    applicable.map(|(_, advice)| advice.to_owned()).chain(denied).collect()
}

fn of_install(
    install: &Arc<InstallFacts>,
    abilities: impl Fn(&Arc<InstallFacts>) -> Abilities,
) -> String {
    let source = install.built.as_ref().map(ToString::to_string);
    let from_packages = install.entry.packages().is_some();
    let (make, key) = if from_packages { ("install", "packages") } else { ("build", "build") };
    if let Some(source) = source.as_ref().filter(|_| install.awaits_its_build()) {
        return labelled(&[("source", format!("{source}; the first run that uses it {make}s it"))]);
    }
    if let Some(error) = &install.error {
        if install.is_too_slow {
            return labelled(&[("error", error.clone())]);
        }
        let key = if source.is_some() { key } else { "prefix" };
        return labelled(&[
            ("error", error.clone()),
            ("to mend", format!("check this install's `{key}`, `mpiexec`, `mpicc` and `setup`")),
        ]);
    }
    let (build, abilities) = (&install.build, abilities(install));
    let target = install.target.map(|target| format!("{target}, {}-endian", target.byte_order));
    let emulated = install.emulated.then(|| "emulated".into());
    let kind = [Some(build.title()), build.device.clone(), target, emulated];
    let transports = abilities.transports.iter();
    let usable =
        transports.clone().filter(|(_, need)| need.is_none()).map(|(name, _)| name).join(", ");
    let or_none = |list: String| Some(if list.is_empty() { "none".into() } else { list });
    let facts = [
        ("mpi", Some(kind.iter().flatten().join(", "))),
        ("source", source),
        ("symbols", install.built.as_ref().and_then(|built| built.lack_of_debug_symbols())),
        ("launcher", Some(install.mpiexec.clone())),
        ("compiler", install.mpicc.clone()),
        ("C++", install.mpicxx.clone()),
        ("Fortran", install.mpifort.clone()),
        ("library", install.library.as_ref().map(|library| library.path.clone())),
        ("build id", install.library.as_ref().and_then(|library| library.build_id.clone())),
        ("configure", build.configure.clone()),
        ("benchmarks", or_none(abilities.benchmarks.join(", "))),
        ("to build", Some(abilities.benchmark_sources.join(", ")).filter(|list| !list.is_empty())),
        ("transports", or_none(usable)),
    ];
    let lacking = transports
        .filter_map(|(name, need)| Some(("lacks", format!("{name}: {}", need.as_ref()?))));
    let launcher_mismatch =
        install.library.as_ref().and_then(|library| crate::mpi::mismatch(build, &library.path));
    let compiler =
        install.compiler_problem().filter(|_| install.mpicc.is_some()).or(abilities.cannot_build);
    let mend = [
        launcher_mismatch
            .or(build.version_mismatch())
            .map(|what| format!("{what}; name the launcher and the compiler of one install")),
        compiler.map(|what| {
            format!("{what}; install its development package and a C compiler, or set `build_with`")
        }),
    ];
    let missing = install.missing_benchmarks.iter();
    let missing = missing.map(|path| format!("there is no {path}; correct `benchmarks`"));
    let mend = mend.into_iter().flatten().chain(missing).map(|advice| ("to mend", advice));
    let facts = facts.into_iter().filter_map(|(label, fact)| Some((label, fact?)));
    labelled(&facts.chain(lacking).chain(mend).collect_vec())
}
