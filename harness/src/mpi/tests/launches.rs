//! Tests of each MPI's command line and environment.

use itertools::Itertools;

use super::*;
use crate::model::{Access, Devices, InfinibandPort, MpiBuild};

fn equipped_host() -> Devices {
    Devices {
        interfaces: vec!["eth0".into()],
        knem: Access::Usable,
        xpmem: Access::Usable,
        mx: Access::Usable,
        infiniband: vec![InfinibandPort { name: "mlx4_0/1".into(), active: true, ethernet: false }],
        ptrace_scope: None,
    }
}

fn two_nodes() -> [(String, u32); 2] {
    [("a".into(), 2), ("b".into(), 1)]
}

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

/// The environment and the arguments, with a space on both sides of each word.
fn command(install: &str, job: &JobSpec) -> String {
    let Launch { args, env, .. } = launch(&build(install), &equipped_host(), job).unwrap();
    format!(" {} ", env.iter().map(|(name, value)| format!("{name}={value}")).chain(args).join(" "))
}

/// `expected` is a list of phrases, each of which must be there, or after `!` must not.
#[track_caller]
fn check(install: &str, job: &JobSpec, expected: &str) {
    let command = command(install, job);
    for phrase in expected.split(", ") {
        let holds = match phrase.strip_prefix('!') {
            Some(absent) => !command.contains(absent),
            None => command.contains(&format!(" {phrase} ")),
        };
        assert!(holds, "{install}: expected `{phrase}` in{command}");
    }
}

fn unmet(install: &str, devices: &Devices, job: &JobSpec) -> String {
    launch(&build(install), devices, job).unwrap_err().join("; ")
}

#[test]
fn each_release_gets_its_own_settings() {
    for (install, name, expected) in [
        ("openmpi-1.2", "mx/mtl", "pml cm, mtl mx, !--oversubscribe"),
        ("openmpi-1.2", "mx/btl", "pml ob1, btl self,mx, btl_mx_shared_mem 1"),
        ("openmpi-1.8", "knem", "btl self,sm, btl_sm_use_knem 1"),
        ("openmpi-1.8", "cma", "btl self,sm, btl_sm_use_cma 1"),
        ("openmpi-1.6", "sm", "btl self,sm, btl_sm_use_knem 0"),
        ("openmpi-1.6", "knem", "btl self,sm, btl_sm_use_knem 1"),
        ("openmpi-1.6", "openib", "btl self,openib, !allow_ib"),
        (
            "openmpi-2.1",
            "knem",
            "btl self,vader, btl_vader_single_copy_mechanism knem, !btl_sm_use",
        ),
        ("openmpi-2.1", "xpmem", "btl_vader_single_copy_mechanism xpmem"),
        ("openmpi-2.1", "tcp", "btl_tcp_if_exclude sppp, !if_include"),
        (
            "openmpi-4.1",
            "sm",
            "pml ob1, btl self,vader, btl_vader_single_copy_mechanism none, !smsc",
        ),
        ("openmpi-4.1", "tcp", "pml ob1, btl self,tcp, btl_tcp_if_include lo, osc ^ucx"),
        (
            "openmpi-4.1",
            "openib",
            "pml ob1, btl self,openib, btl_openib_allow_ib 1, !receive_queues",
        ),
        ("openmpi-4.1", "ucx/rc", "--mca pml ucx, pml_ucx_tls any, UCX_TLS=self,rc"),
        ("openmpi-4.1", "ofi/verbs", "--mca pml cm, --mca mtl ofi, mtl_ofi_provider_include verbs"),
        ("openmpi-5.0", "sm", "btl self,sm, smsc ^cma,knem,xpmem, coll ^ucc"),
        ("openmpi-5.0", "cma", "btl self,sm, smsc cma, !vader"),
        ("mpich-1.4", "mx/mtl", "MPICH_NOLOCAL=1, MPICH_NEMESIS_NETMOD=mx"),
        ("mpich-3.0", "knem", "MPICH_NOLOCAL=0"),
        ("mpich-4.0-ch3", "tcp", "MPIR_CVAR_NOLOCAL=1, MPIR_CVAR_NEMESIS_NETMOD=tcp"),
        ("mpich-4.0-ch3", "tcp", "MPIR_CVAR_CH3_NOLOCAL=1"),
        ("mpich-4.0", "sm", "UCX_TLS=self,sysv,posix"),
        ("mpich-4.0", "cma", "UCX_TLS=self,sysv,posix,cma"),
        ("mpich-4.0", "openib", "UCX_TLS=self,ib, MPIR_CVAR_NOLOCAL=1"),
        ("mpich-4.2-ofi", "openib", "FI_PROVIDER=verbs, MPIR_CVAR_NOLOCAL=1"),
        ("mvapich-2.3", "sm", "MV2_USE_SHARED_MEM=1, MV2_SMP_USE_CMA=0"),
        ("mvapich-2.3", "cma", "MV2_SMP_USE_CMA=1"),
        ("mvapich-2.3", "openib", "MV2_USE_SHARED_MEM=0"),
        ("mvapich-4.1", "sm", "MPIR_CVAR_CH4_CMA_ENABLE=0, MPIR_CVAR_CH4_XPMEM_ENABLE=0, !MV2_"),
        ("mvapich-4.1", "cma", "MPIR_CVAR_CH4_CMA_ENABLE=1, MPIR_CVAR_NOLOCAL=0"),
        ("mvapich-4.1", "knem", "UCX_TLS=self,sysv,posix,knem, MPIR_CVAR_NOLOCAL=1"),
        ("mvapich-4.1", "tcp", "MPIR_CVAR_CH4_NETMOD=ofi, FI_PROVIDER=tcp, MPIR_CVAR_NOLOCAL=1"),
        ("intel-2017", "sm", "I_MPI_FABRICS=shm, I_MPI_SHM_LMT=shm"),
        ("intel-2017", "openib", "I_MPI_FABRICS=ofa, I_MPI_FALLBACK=0"),
        ("intel-2021", "cma", "I_MPI_FABRICS=shm, I_MPI_SHM_CMA=2, I_MPI_SHM_CMA_THRESHOLD=16384"),
        ("intel-2021", "tcp", "I_MPI_FABRICS=ofi, FI_PROVIDER=tcp"),
    ] {
        check(install, &job(Some(&transport(name))), expected);
    }
}

#[test]
fn what_a_build_lacks_is_refused() {
    for (install, name, expected) in [
        ("openmpi-1.2", "knem", "Open MPI 1.2.8 has no knem, which came in 1.5"),
        ("openmpi-1.6", "ucx", "Open MPI 1.6.5 has no ucx, which came in 1.10"),
        ("openmpi-4.1", "knem", "Open MPI 4.1.4 was built without knem"),
        ("openmpi-4.1", "mx/btl", "Open MPI removed the mx BTL in 1.7"),
        ("openmpi-5.0", "openib", "Open MPI removed openib in 5.0"),
        ("mpich-1.4", "mx/btl", "MPICH 1.4.1p1 has no BTL"),
        ("mpich-1.4", "knem", "MPICH 1.4.1p1 was built without knem"),
        ("mpich-4.0-ch3", "knem", "MPICH removed knem in 3.4"),
        ("mpich-4.0-ch3", "cma", "MPICH 4.0.2 has the ch3 device, which has no cma"),
        ("mpich-4.0", "ofi", "MPICH 4.0.2 was built without ofi"),
        ("mpich-4.0", "knem", "MPICH 4.0.2 sends through a UCX that was built without knem"),
        ("mpich-4.2-ofi", "cma", "MPICH 4.2.3 has no cma, which came in 4.3"),
        (
            "mvapich-2.3",
            "tcp",
            "MVAPICH 2.3.7 has the ch3:mrail device, in which tcp cannot be chosen",
        ),
        ("mvapich-4.1", "mx/mtl", "MVAPICH 4.1 was built without mx"),
        (
            "mvapich-4.1",
            "ofi/efa",
            "MVAPICH 4.1 sends through a libfabric that has no efa provider",
        ),
        ("intel-2021", "knem", "Intel MPI 2021.17 has no setting that selects knem"),
    ] {
        let unmet = unmet(install, &equipped_host(), &job(Some(&transport(name))));
        assert_eq!(unmet.split(" (").next(), Some(expected));
        assert!(unmet.ends_with(')'), "no remedy: {unmet}");
    }
    let ofi = transport("ofi/tcp");
    let one_sided = JobSpec { is_one_sided: true, ..job(Some(&ofi)) };
    assert!(unmet("openmpi-5.0", &equipped_host(), &one_sided).contains("through the ofi MTL ("));
    check("openmpi-4.1", &one_sided, "osc ^ucx,rdma");
    let plain_on_knem = unmet("mpich-3.0", &equipped_host(), &job(Some(&transport("sm"))));
    assert!(plain_on_knem.contains("knem, which cannot be turned off ("));
}

/// A build whose tool printed `new` in place of `old`.
fn altered(install: &str, tool: &str, old: &str, new: &str) -> MpiBuild {
    let mut reports = reports(install);
    let answer = reports.answers.get_mut(tool).unwrap();
    assert!(answer.contains(old), "{answer}");
    *answer = answer.replacen(old, new, 1);
    identify(&reports).unwrap()
}

fn arguments(build: &MpiBuild, devices: &Devices, name: &str) -> Result<String, String> {
    let launch = launch(build, devices, &job(Some(&transport(name))));
    launch.map(|launch| launch.args.join(" ")).map_err(|needs| needs.join("; "))
}

#[test]
fn openib_on_a_roce_port_needs_rdmacm_and_a_queue_for_each_peer() {
    let mut roce = equipped_host();
    roce.infiniband[0].ethernet = true;
    let with = |schemes: &str| {
        let help = format!("btl_openib_cpc_include:help:Method (valid values: {schemes})\nmca:");
        altered("openmpi-4.1", "ompi_info", "mca:", &help)
    };
    assert!(arguments(&with("udcm"), &roce, "openib").unwrap_err().contains("without rdmacm"));
    assert!(arguments(&with("udcm"), &equipped_host(), "openib").is_ok());
    assert!(arguments(&with("rdmacm,udcm"), &roce, "openib").unwrap().contains("queues P,"));
}

#[test]
fn a_debug_build_of_open_mpi_is_not_made_to_log_every_message() {
    for (answer, is_verbose) in [("no", true), ("yes", false)] {
        let build =
            altered("openmpi-4.1", "ompi_info", "mca:", &format!("option:debug:{answer}\nmca:"));
        let arguments = arguments(&build, &equipped_host(), "sm").unwrap();
        assert_eq!(arguments.contains("btl_base_verbose"), is_verbose, "{arguments}");
    }
}

#[test]
fn knem_is_known_by_each_way_in_which_a_build_shows_it() {
    for (method, has_knem) in [("dma", true), ("shm_dma", true), ("shm_copy", false)] {
        let build = altered("mpich-3.0", "mpichversion", "lmt=knem", &format!("lmt={method}"));
        assert_eq!(arguments(&build, &equipped_host(), "knem").is_ok(), has_knem, "{method}");
    }
    let without = altered("openmpi-1.8", "ompi_info", "use_knem:value:-1", "use_knem:value:0");
    assert!(arguments(&without, &equipped_host(), "knem").unwrap_err().contains("without knem"));
}

#[test]
fn every_unmet_need_is_listed() {
    let (knem, nodes) = (transport("knem"), two_nodes());
    let job = JobSpec { nodes: &nodes, emulated: true, ..job(Some(&knem)) };
    assert_eq!(
        launch(&build("openmpi-4.1"), &Devices::default(), &job).unwrap_err(),
        [
            "Open MPI 4.1.4 was built without knem (use a build that has it)",
            "the host has no /dev/knem (load its kernel module)",
            "knem works within one node, and the job spans 2 (join it to a network, as in tcp+knem)",
            "knem cannot work under an emulator (use a real machine)",
        ]
    );
}

#[test]
fn a_device_must_be_usable() {
    let infiniband =
        vec![InfinibandPort { name: "mlx4_0/1".into(), active: false, ethernet: false }];
    let devices = Devices { knem: Access::Denied, infiniband, ..Devices::default() };
    let lack = |install, name| unmet(install, &devices, &job(Some(&transport(name))));
    let denied = "the user may not read and write the host's /dev/knem (change its mode or group)";
    assert_eq!(lack("openmpi-1.6", "knem"), denied);
    let inactive = "none of the host's InfiniBand ports is active (bring up mlx4_0/1)";
    assert_eq!(lack("openmpi-4.1", "ucx/rc"), inactive);
    let absent = "the host has no MX device /dev/mx0 or /dev/open-mx (load its kernel module)";
    assert_eq!(lack("openmpi-1.2", "mx/mtl"), absent);
}

#[test]
fn yama_decides_who_may_use_cma() {
    let cma = transport("cma");
    for (install, scope, as_root, is_allowed) in [
        ("openmpi-4.1", 1, false, true),
        ("openmpi-4.1", 2, false, false),
        ("openmpi-4.1", 2, true, true),
        ("openmpi-4.1", 3, true, false),
        ("mpich-4.0", 1, false, true),
        ("intel-2021", 1, false, false),
        ("intel-2021", 1, true, true),
    ] {
        let devices = Devices { ptrace_scope: Some(scope), ..Devices::default() };
        let launched = launch(&build(install), &devices, &JobSpec { as_root, ..job(Some(&cma)) });
        assert_eq!(launched.is_ok(), is_allowed, "{install} at scope {scope}");
    }
}

#[test]
fn a_pair_allows_both_and_needs_work_for_the_first() {
    let (pair, nodes) = (transport("openib+sm"), two_nodes());
    let spread = JobSpec { nodes: &nodes, ..job(Some(&pair)) };
    check("openmpi-1.6", &spread, "btl self,openib,sm");
    check("mpich-4.0", &spread, "UCX_TLS=self,ib,sysv,posix, !NOLOCAL");
    check("intel-2021", &spread, "I_MPI_FABRICS=shm:ofi, FI_PROVIDER=verbs");
    let need = unmet("openmpi-4.1", &Devices::default(), &spread);
    assert_eq!(need, "the host has no InfiniBand device (use a host that has one, or RoCE)");
    assert!(unmet("openmpi-4.1", &equipped_host(), &job(Some(&pair))).contains("needs two nodes"));

    let (local_first, apart) = (transport("sm+tcp"), [("a".into(), 1), ("b".into(), 1)]);
    let job = JobSpec { nodes: &apart, ..job(Some(&local_first)) };
    assert!(unmet("openmpi-4.1", &equipped_host(), &job).starts_with("no two ranks share a node"));
}

#[test]
fn ranks_are_placed_in_each_launchers_words() {
    let (tcp, nodes) = (transport("tcp"), two_nodes());
    let spread = JobSpec { ranks: 3, nodes: &nodes, prefix: Some("/opt/mpi"), ..job(Some(&tcp)) };
    check("openmpi-1.6", &spread, "-n 3, --host a,a,b, --prefix /opt/mpi");
    check("openmpi-4.1", &spread, "--host a:2,b:1, !if_include");
    check("mpich-4.0", &spread, "-n 3, -hosts a:2,b:1, !prefix");
    check("intel-2021", &spread, "-hosts a,a,b -ppn 1");
}

#[test]
fn root_and_crowding_are_allowed_for() {
    let crowded = JobSpec { as_root: true, oversubscribed: true, ..job(None) };
    check("openmpi-1.6", &crowded, "mpi_yield_when_idle 1, !root, !ROOT, !bind");
    check("openmpi-2.1", &crowded, "--allow-run-as-root, --oversubscribe, --bind-to none");
    check("openmpi-5.0", &crowded, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1, mpi_yield_when_idle 1");
    check("intel-2021", &crowded, "I_MPI_PIN=0, I_MPI_THREAD_YIELD=2");
    let sharing = JobSpec { shares_host: true, ..job(None) };
    check("openmpi-4.1", &sharing, "--bind-to none, !yield, !ROOT");
    check("mvapich-2.3", &sharing, "MV2_ENABLE_AFFINITY=0");

    let first_to_bind = MpiBuild { launcher_version: Some("1.7.4".into()), ..build("openmpi-1.6") };
    let arguments = launch(&first_to_bind, &equipped_host(), &crowded).unwrap().args.join(" ");
    assert!(arguments.contains("--bind-to none") && !arguments.contains("oversub"), "{arguments}");
}

#[test]
fn without_a_transport_the_mpi_chooses() {
    assert_eq!(command("openmpi-4.1", &job(None)), " -n 2 --oversubscribe ");
    for install in
        ["openmpi-1.2", "mpich-4.0", "mpich-4.0-ch3", "mvapich-2.3", "mvapich-4.1", "intel-2021"]
    {
        assert_eq!(command(install, &job(None)), " -n 2 ");
    }
}

#[test]
fn an_emulated_job_avoids_single_copies() {
    let emulated = JobSpec { emulated: true, ..job(None) };
    check("openmpi-4.1", &emulated, "btl_vader_single_copy_mechanism none, !pml");
    check("mvapich-4.1", &emulated, "MPIR_CVAR_CH4_CMA_ENABLE=0, UCX_TLS=self,sysv,posix");
    check("intel-2021", &emulated, "I_MPI_SHM_CMA=0");
    check("mpich-4.0", &JobSpec { nodes: &two_nodes(), ..emulated }, "UCX_TLS=^cma");
}

#[test]
fn the_users_setting_wins_and_is_given_once() {
    let tcp = transport("tcp");
    let mca = [("btl".into(), "self,vader".into()), ("pml".into(), "cm".into())];
    let launcher_args = words("-mca pml ucx --bind-to core --mca btl_tcp_if_exclude eth1");
    let theirs =
        JobSpec { mca: &mca, launcher_args: &launcher_args, shares_host: true, ..job(Some(&tcp)) };
    let expected = "btl self,vader, pml ucx, !self,tcp, !pml ob1, !pml cm, !none, !if_include";
    check("openmpi-4.1", &theirs, expected);
    check("mpich-4.0", &JobSpec { launcher_args: &[], ..theirs }, "!vader");

    let (launcher_args, env) =
        (words("-genv FI_PROVIDER verbs"), [("MVP_NOLOCAL".into(), "0".into())]);
    let theirs = JobSpec { launcher_args: &launcher_args, env: &env, ..job(Some(&tcp)) };
    check("mvapich-4.1", &theirs, "-genv FI_PROVIDER verbs, !FI_PROVIDER=, !NOLOCAL");
}

#[test]
fn without_ompi_info_only_the_basics_are_assumed() {
    let bare = identify(&Reports { answers: BTreeMap::new(), ..reports("openmpi-4.1") }).unwrap();
    let can_launch = |name| launch(&bare, &equipped_host(), &job(Some(&transport(name)))).is_ok();
    assert_eq!(["sm", "tcp", "cma", "openib"].map(can_launch), [true, true, false, false]);
}
