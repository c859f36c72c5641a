use super::*;

/// With the transports that each has a recorded run of.
const RECORDED: [(&str, usize); 6] = [
    ("openmpi-4.1", 8),
    ("openmpi-5.0", 8),
    ("mpich-4.0", 6),
    ("mpich-4.0-ch3", 2),
    ("mvapich-4.1", 8),
    ("intel-2021", 5),
];
const LARGE: Option<u64> = Some(256 << 10);

fn observed(run: &str) -> Observed<'_> {
    let (counts, output) = run.split_once('\n').unwrap();
    let counts: Vec<u64> = counts.split(' ').map(|count| count.parse().unwrap()).collect();
    let traffic =
        Traffic { cma_bytes: counts[0], cma_errors: counts[1], tcp_bytes: Some(counts[2]) };
    Observed { output, traffic: Some(traffic), knem_counters: None, largest_message: LARGE }
}

fn runs(install: &str) -> BTreeMap<String, String> {
    sections(&format!("{install}.runs"))
}

fn proof(install: &str, name: &str, observed: &Observed) -> (Proof, String) {
    prove(&build(install), &transport(name), observed)
}

#[test]
fn every_recorded_run_is_proven() {
    for (install, count) in RECORDED {
        assert_eq!(runs(install).len(), count, "{install}");
        for (name, run) in runs(install) {
            let (proof, evidence) = proof(install, &name, &observed(&run));
            println!("{install} {name}: {evidence}");
            assert_eq!(proof, Proof::Proven, "{install} {name}: {evidence}");
        }
    }
}

#[test]
fn no_run_passes_for_another_transport() {
    let basics = ["sm", "tcp", "cma"];
    for (install, _) in RECORDED {
        for (ran, run) in runs(install).iter().filter(|(ran, _)| basics.contains(&ran.as_str())) {
            for asked in basics.iter().filter(|asked| *asked != ran) {
                let (proof, evidence) = proof(install, asked, &observed(run));
                assert_eq!(proof, Proof::FellBack, "{install} ran {ran} for {asked}: {evidence}");
            }
        }
    }
}

#[test]
fn silence_is_neither_proof_nor_fall_back() {
    let silent = Observed { largest_message: LARGE, ..Observed::default() };
    for (install, _) in RECORDED {
        for name in Transport::spellings() {
            assert_eq!(proof(install, name, &silent).0, Proof::Forced, "{install} {name}");
        }
    }
}

#[test]
fn silent_fall_backs_are_caught() {
    let runs = runs("fall-backs");
    for (run, install, asked, expected) in [
        ("openib without a device", "openmpi-4.1", "openib+sm", "Open MPI chose the vader BTL"),
        ("knem that is not built", "openmpi-4.1", "knem", "5.00 MiB moved by CMA"),
        ("unknown knem parameters", "openmpi-4.1", "knem", "5.00 MiB moved by CMA"),
        ("ucx PML over a list of BTLs", "openmpi-4.1", "tcp", "Open MPI chose the ucx PML"),
        ("site file that excludes ucx", "openmpi-4.1", "ucx", "Open MPI chose the ob1 PML"),
        ("netmod that is not built", "mpich-4.0", "ofi", "the ucx netmod was chosen"),
        ("UCX without knem", "mpich-4.0", "knem", "UCX said that knem is not available"),
    ] {
        let (proof, evidence) = proof(install, asked, &observed(&runs[run]));
        assert_eq!(
            (proof, evidence.split("; ").next()),
            (Proof::FellBack, Some(expected)),
            "{run}"
        );
    }
}

#[test]
fn cma_is_proven_only_by_bytes() {
    // UCX lists its cma lane in this run, whatever it then sends.
    let run = &runs("mpich-4.0")["cma"];
    for (counted, largest_message, expected, words) in [
        (Some((1 << 20, 2)), None, Proof::Proven, "1.00 MiB moved by CMA"),
        (Some((32, 0)), LARGE, Proof::FellBack, "although a message of 256.00 KiB"),
        (Some((0, 7)), None, Proof::FellBack, "every CMA call failed"),
        (Some((96, 4)), Some(1024), Proof::Forced, "large enough"),
        (Some((0, 0)), None, Proof::Forced, "large enough"),
        (None, LARGE, Proof::Forced, "not counted"),
    ] {
        let traffic = counted.map(|(cma_bytes, cma_errors)| Traffic {
            cma_bytes,
            cma_errors,
            tcp_bytes: None,
        });
        let (proof, evidence) =
            proof("mpich-4.0", "cma", &Observed { traffic, largest_message, ..observed(run) });
        assert!(
            proof == expected && evidence.contains(words),
            "{counted:?}: {proof:?}, {evidence}"
        );
    }
}

#[test]
fn no_cma_call_is_a_fall_back_only_where_calls_are_known_to_be_counted() {
    assert_eq!(proof("intel-2021", "cma", &observed("0 0 0\n")).0, Proof::FellBack);
    assert_eq!(proof("intel-2017", "cma", &observed("0 0 0\n")).0, Proof::Forced);
    assert_eq!(proof("intel-2017", "cma", &observed("16 0 0\n")).0, Proof::FellBack);
}

#[test]
fn a_launchers_chatter_is_not_traffic() {
    let run = runs("openmpi-5.0").remove("sm").unwrap();
    let traffic = Some(Traffic { tcp_bytes: Some(12 << 20), ..Traffic::default() });
    assert_eq!(
        proof("openmpi-5.0", "sm", &Observed { traffic, ..observed(&run) }).0,
        Proof::Proven
    );
}

#[test]
fn shared_memory_is_deduced_only_where_tcp_is_the_only_network() {
    for (provider, expected) in [("tcp;ofi_rxm", Proof::Proven), ("verbs;ofi_rxm", Proof::Forced)] {
        let run = format!("0 0 0\nlibfabric provider: {provider} - eth0\n");
        assert_eq!(proof("mpich-4.2-ofi", "sm", &observed(&run)).0, expected);
    }
}

#[test]
fn knem_is_proven_by_its_counters() {
    let counters = |requests: u32| {
        format!(" Requests submitted : {requests}\n Requests processed (total)   : {requests}\n")
    };
    for (after, largest_message, expected) in [
        (140, None, Proof::Proven),
        (100, LARGE, Proof::FellBack),
        (100, Some(1024), Proof::Forced),
        // The module was loaded again in between.
        (5, LARGE, Proof::Forced),
    ] {
        let (before, after) = (counters(100), counters(after));
        let observed = Observed {
            knem_counters: Some((&before, &after)),
            largest_message,
            ..Observed::default()
        };
        assert_eq!(proof("mpich-3.0", "knem", &observed).0, expected, "{after}");
    }
}

/// The lines are written from the format strings, for hardware and releases that the lab lacks.
#[test]
fn reconstructed_output_is_understood() {
    use Proof::{FellBack, Forced, Proven};
    let btls = "[n1:7] mca: bml: Using sm btl to [[5,1],1] on node n1\n\
                [n1:7] mca: bml: Using openib btl to [[5,1],2] on node n2\n";
    let mtl = "[n1:7] select: component mx selected\n[n1:7] select: component cm selected\n";
    let no_knem = "WARNING: Open MPI failed to open the /dev/knem device due to a local\n";
    let bad_value = "An invalid value was supplied for an enum variable.\n\
                     Variable     : btl_vader_single_copy_mechanism\n";
    let xpmem =
        "[n1:7] mca_smsc_base_select: selected shared-memory single-copy component: xpmem\n";
    let rc = "[1.2] [n1:7:0] ucp_worker.c:1 UCX  INFO  ep_cfg[1]: tag(rc_mlx5/mlx5_0:1 tcp/ib0)\n";
    let local =
        "[1.2] [n1:7:0] ucp_worker.c:1 UCX  INFO  ep_cfg[1]: tag(sysv/memory rc_mlx5/mlx5_0:1)\n";
    let ofa = "[0] MPI startup(): shm and ofa data transfer modes\n";
    let verbs = "[0] MPI startup(): libfabric provider: verbs;ofi_rxm\n";
    for (install, asked, output, expected) in [
        ("openmpi-2.1", "openib+sm", btls, Proven),
        ("openmpi-2.1", "tcp+sm", btls, FellBack),
        ("openmpi-2.1", "xpmem+openib", btls, Forced),
        ("openmpi-1.2", "mx/mtl", mtl, Proven),
        ("openmpi-1.2", "mx/btl", mtl, FellBack),
        ("openmpi-2.1", "knem", no_knem, FellBack),
        ("openmpi-4.1", "knem", bad_value, FellBack),
        ("openmpi-5.0", "xpmem", xpmem, Proven),
        ("openmpi-5.0", "knem", xpmem, FellBack),
        ("mpich-4.0", "ucx/rc", rc, Proven),
        ("mpich-4.0", "openib", rc, Proven),
        ("mpich-4.0", "ucx/dc", rc, FellBack),
        ("mpich-4.0", "openib+sm", local, FellBack),
        ("intel-2017", "openib+sm", ofa, Proven),
        ("intel-2017", "tcp", ofa, FellBack),
        ("intel-2021", "ofi/verbs", verbs, Proven),
        ("intel-2021", "ofi/mlx", verbs, FellBack),
    ] {
        let observed = Observed { output, largest_message: LARGE, ..Observed::default() };
        let (proof, evidence) = proof(install, asked, &observed);
        assert_eq!(proof, expected, "{install} {asked}: {evidence}");
    }
}

#[test]
fn only_start_up_chatter_is_diagnostic() {
    let mut misjudged = Vec::new();
    for (install, _) in RECORDED {
        for run in runs(install).values() {
            // A help message between rules is a warning, and comes last.
            let lines = observed(run).output.lines().take_while(|line| !line.starts_with("-----"));
            misjudged.extend(
                lines
                    .filter(|line| is_diagnostic(line) == line.starts_with("rank "))
                    .map(str::to_owned),
            );
        }
    }
    assert_eq!(misjudged, [""; 0]);
    for line in [
        "[1.2] [n1:7:0] select.c:652  UCX  ERROR no active messages transport",
        "[0] MPI startup(): I_MPI_SHM_CMA=2 CMA is not available.",
        "[n1:7] *** Process received signal ***",
        "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
        "65536                6554.87",
    ] {
        assert!(!is_diagnostic(line), "{line}");
    }
}
