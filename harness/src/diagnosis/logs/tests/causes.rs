//! Which cause a log is given: a limit, a job's status, or a failed test.

use super::*;

#[test]
fn a_limit_is_the_cause_of_the_abort_beside_it() {
    let abort = "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 1";
    let fault = "[n1:7:0:7] Caught signal 11 (Segmentation fault)";
    for (kind, limit) in [
        (
            Kind::Timeout,
            "slurmstepd: error: *** JOB 44 ON n1 CANCELLED AT 2025-01-09T10:00:00 DUE TO TIME LIMIT ***",
        ),
        (
            Kind::Timeout,
            "salloc: Job 44 has exceeded its time limit and its allocation has been revoked.",
        ),
        (
            Kind::Oom,
            "slurmstepd: error: Detected 1 oom_kill event in StepId=44.0. Some of the step tasks have been OOM Killed.",
        ),
        (Kind::Timeout, "=>> PBS: job killed: walltime 3650 exceeded limit 3600"),
        (Kind::Timeout, "=>> PBS: job killed: cput 3650 exceeded limit 3600"),
        (Kind::Oom, "=>> PBS: job killed: mem 2200kb exceeded limit 2048kb"),
        (Kind::Oom, "Cgroup mem limit exceeded: oom-kill:constraint=CONSTRAINT_MEMCG"),
        (Kind::Timeout, "TERM_RUNLIMIT: job killed after reaching LSF run time limit."),
        (Kind::Timeout, "TERM_CPULIMIT: job killed after reaching LSF CPU usage limit."),
        (Kind::Oom, "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit."),
        (
            Kind::Timeout,
            "main|n1|W|job 48.1 exceeded hard wallclock time - initiate terminate method",
        ),
        (Kind::Timeout, "failed       37  : qmaster enforced h_rt, h_cpu, or h_vmem limit"),
        (
            Kind::Oom,
            "job 48.1 exceeds job hard limit \"h_vmem\" of queue \"all.q@n1\" (9.0 > limit:8.0) - sending SIGKILL",
        ),
        (
            Kind::Timeout,
            "5.488s: job.exception type=timeout severity=0 resource allocation expired",
        ),
        (
            Kind::Timeout,
            "5.488s: job.exception f3hFu78 type=timeout severity=0 resource allocation expired",
        ),
        (
            Kind::Oom,
            "29.4s: flux-shell[0]: ERROR: oom: Memory cgroup out of memory: killed 1 task on n1.",
        ),
        (Kind::Timeout, "Build timed out (after 10 minutes). Marking the build as aborted."),
        (Kind::Timeout, "Cancelling nested steps due to timeout"),
        (Kind::Timeout, "ERROR: Job failed: execution took longer than 1h0m0s seconds"),
        (
            Kind::Oom,
            "ERROR: Job failed (system failure): Error in container build: exit code: 137, reason: 'OOMKilled'",
        ),
        (
            Kind::Timeout,
            "##[error]The job running on runner n1 has exceeded the maximum execution time of 360 minutes.",
        ),
        (Kind::Timeout, "##[error]The action 'Run tests' has timed out after 20 minutes."),
        (
            Kind::Timeout,
            "autopkgtest [03:12:40]: ERROR: timed out on command \"su -c true\" (kind: test)",
        ),
    ] {
        for log in [
            format!("{abort}\n{limit}\n"),
            format!("{limit}\n{abort}\n"),
            format!("{limit}\n{fault}\n"),
        ] {
            let triage = read(&log);
            assert_eq!((triage.kind, triage.effects.len()), (kind, 1), "{log}");
        }
        let long_before = format!("{abort}\n{}{limit}\n", "cc -c x.c\n".repeat(500));
        assert_eq!(read(&long_before).kind, Kind::Abort, "{limit}");
        let after_a_fault = if kind == Kind::Oom { kind } else { Kind::Crash };
        assert_eq!(read(&format!("{fault}\n{limit}\n")).kind, after_a_fault, "{limit}");
    }
}

#[test]
fn a_limit_in_lsfs_report_comes_after_the_output_under_it() {
    let report = "Sender: LSF System <lsfadmin@n1>\n\
        TERM_RUNLIMIT: job killed after reaching LSF run time limit.\n\
        Exited with exit code 140.\nThe output (if any) follows:\n";
    let steps = "step done\n".repeat(500);
    let abort = "application called MPI_Abort(MPI_COMM_WORLD, 1) - process 1\n";
    let fault = "[n1:7:0:7] Caught signal 11 (Segmentation fault)\n";
    for (output, kind) in [
        (String::new(), Kind::Timeout),
        (format!("{steps}{abort}"), Kind::Timeout),
        (format!("{steps}{abort}Sender: LSF System <lsfadmin@n2>\n{steps}"), Kind::Timeout),
        (format!("{abort}{steps}"), Kind::Abort),
        (fault.to_owned(), Kind::Crash),
    ] {
        assert_eq!(
            read(&format!("{report}{output}")).kind,
            kind,
            "{}",
            output.replace(&steps, "...\n")
        );
    }
    assert_eq!(read(&format!("{report}{steps}    Start 4: halo\n")).failed_tests, ["halo"]);
}

#[test]
fn the_status_of_a_job_counts_where_nothing_else_is_known() {
    let fault = "[n1:7:0:7] Caught signal 11 (Segmentation fault)";
    for (kind, status) in [
        (Kind::Abort, "Exited with exit code 3."),
        (Kind::Crash, "Exited with exit code 139."),
        (Kind::Crash, "Exited with signal termination: Segmentation fault, and core dumped."),
        (Kind::Crash, "Exited with signal termination: 11."),
        (Kind::None, "TERM_OWNER: job killed by owner.\nExited with signal termination: 14."),
        (Kind::None, "Exit_status=0"),
        (Kind::Abort, "Exit_status=2"),
        (Kind::Crash, "    Exit_status = 267"),
        (Kind::Timeout, "    Exit_status = -29"),
        (Kind::Oom, "    Exit_status = -27"),
        (Kind::Crash, "job 4711.1 died through signal SEGV (11)"),
        (Kind::None, " Max vmem         = 1.965M\n Exit Status      = 0"),
        (Kind::Abort, " Max vmem         = 1.965M\n Exit Status      = 1"),
        (Kind::None, "failed       0\nexit_status  0\nru_wallclock 11s"),
        (Kind::Crash, "exit_status  139    (Segmentation fault)\nru_wallclock 11s"),
        (Kind::Abort, "Slurm Job_id=4 Name=x Failed, Run time 00:00:09, FAILED, ExitCode 1"),
        (Kind::Crash, "State: FAILED (exit code 139)"),
        (Kind::Crash, "==> Error: ProcessError: Command exited with status -11:"),
        (Kind::Crash, "CalledProcessError: Command '['./t']' died with <Signals.SIGSEGV: 11>."),
        (Kind::Crash, "failed process: Process(`./t`, ProcessSignaled(11)) [0]"),
        (Kind::Crash, "ERROR: Package MPI errored during testing (received signal: 11)"),
    ] {
        assert_eq!(read(&format!("{status}\n")).kind, kind, "{status}");
        if matches!(kind, Kind::Abort | Kind::Crash) {
            let triage = read(&format!("{fault}\n{status}\n"));
            assert_eq!((triage.kind, triage.failures.len()), (Kind::Crash, 1), "{status}");
        }
    }
}

#[test]
fn a_command_is_not_output() {
    let hello = "Hello, World! I am process 0 of 1 on n1.";
    for command in ["+ mpiexec -n 1 ./b", "$ ./b", "/usr/bin/mpirun.mpich -np 1 ./b"] {
        assert_eq!(read(&format!("{hello}\n{command}\n{hello}\n")).kind, Kind::None, "{command}");
        assert_eq!(read(&format!("{command}\n{hello}\n{hello}\n")).kind, Kind::LaunchError);
    }
    for command in [
        "+ grep -q 'Segmentation fault (core dumped)' log",
        "if grep \"DUE TO TIME LIMIT\" out; then exit 1; fi",
        "$ ./t || echo \"Error: TESTS FAILED: t\"",
    ] {
        assert_eq!(read(&format!("{command}\n")), Triage::default(), "{command}");
    }
    assert_eq!(read("sh: line 1: 77 Segmentation fault echo 'x'\n").kind, Kind::Crash);
}

#[test]
fn a_row_that_is_glued_to_the_one_before_counts() {
    for (rows, last_size) in [
        ("512   1.101024   2.20", 1024),
        ("512   1.101024   2.202048   3.30", 2048),
        ("512   1.10 1024   2.20", 1024),
        ("512   1.10   Pass1024   2.20   Pass", 1024),
        ("512   1.10   1.00   1.20   10001024   2.20   2.00   2.40   1000", 1024),
        ("[1,0]<stdout>:512   1.10[1,0]<stdout>:1024   2.20", 1024),
        ("512   1.101024", 512),
        ("512   1.1024   2.20", 512),
    ] {
        assert_eq!(
            read(&format!("# Size  Latency (us)\n{rows}\n")).last_size,
            Some(last_size),
            "{rows}"
        );
    }
}

#[test]
fn open_mpis_help_is_quoted_in_whole_sentences() {
    for (name, sentence) in [
        (
            "launch-not-enough-slots",
            "There are not enough slots available in the system to satisfy the 8 slots that were requested by the application: /home/kestrel/build/bin/lattice",
        ),
        (
            "recorded-ompi5-no-program",
            "prterun was unable to launch the specified application as it could not access an executable: Executable: ./nonesuch Node: fir",
        ),
    ] {
        let fixture = fixtures().into_iter().find(|fixture| fixture.name == name).unwrap();
        assert_eq!(read(&fixture.log).message.unwrap(), sentence);
    }
    let log = "-----\nIt looks like orte_init failed for some reason; your parallel process is\nlikely to abort.  There are many\n";
    assert!(read(log).message.unwrap().ends_with("process is likely to abort."));
}

#[test]
fn a_crash_among_passing_tests_is_not_excused() {
    let crash = "[n1:7:0:7] Caught signal 11 (Segmentation fault)";
    for pass in [
        "PASS: a",
        "ok 1 - a",
        "1/1 Test #1: a ....   Passed    0.01 sec",
        "1/1 a OK 0.01s",
        "test_a (m.C) ... ok",
    ] {
        let triage = read(&format!("{pass}\n{crash}\n{pass}\n"));
        assert_eq!((triage.kind, triage.failed_tests.len()), (Kind::Crash, 0), "{pass}");
    }
}

#[test]
fn failed_tests_beyond_the_cap_are_counted() {
    let triage = read(&(0..600).map(|number| format!("FAIL: t{number}\n")).collect::<String>());
    assert_eq!(
        (triage.failures.len(), triage.omitted_failures),
        (suite::MOST_TESTS, 600 - suite::MOST_TESTS)
    );
}
