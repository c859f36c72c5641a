//! `harness triage` as a command. What it makes of each format is tested beside the reader.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use crate::lab::{Lab, cache, checkout, installs, line_of, printed, succeed};

fn answer_of(command: &mut Command) -> Value {
    serde_json::from_str(&succeed(command.arg("--json"))).unwrap()
}

#[apply(test!)]
fn a_log_is_explained_in_a_few_lines_from_a_file_or_standard_input() {
    let (lab, log) = (Lab::empty(), checkout("harness/tests/data/logs/compose-prefix.log"));
    let text = succeed(&mut lab.harness(&["triage", log.as_str()]));
    assert!(
        text.starts_with("rank 1 died of SIGBUS (BUS_ADRERR at 0x7f3a5c021000) in mca_btl_sm_")
    );
    let parts = ["4096 bytes", "> #1  mca_btl_sm_sendi", "/dev/shm"];
    assert!(text.lines().count() < 10 && parts.iter().all(|part| text.contains(part)), "{text}");
    assert_eq!(succeed(lab.harness(&["triage", "-"]).stdin(File::open(&log).unwrap())), text);

    fs::copy(&log, lab.folder.join("job.log")).unwrap();
    succeed(Command::new("gzip").arg(lab.folder.join("job.log")));
    let answer = answer_of(&mut lab.harness(&["triage", "job.log.gz"]));
    assert_eq!((&answer["kind"], &answer["last_size"]), (&"crash".into(), &4096.into()));
    assert!(text.contains(answer["failures"][0]["signature"].as_str().unwrap()));
}

fn shell(lab: &Lab, code: &str) {
    succeed(Command::new("sh").args(["-ec", code]).current_dir(&lab.folder));
}

#[apply(test!)]
fn a_log_gives_one_answer_however_it_is_packed_or_encoded() {
    let lab = Lab::empty();
    lab.write(
        "log",
        fs::read(checkout("harness/tests/data/logs/builds/recorded-ctest.log")).unwrap(),
    );
    // Each is in two streams, of which the first shows no failure.
    shell(
        &lab,
        r"for z in gzip xz bzip2 zstd; do (head -n 3 log | $z; tail -n +4 log | $z) >log.$z; done
        pzstd -q <log >log.pzstd; zip -q log.zip log.xz; tar czf log.tgz log
        for e in UTF-16 UTF-16LE UTF-16BE; do sed 's/$/\r/' log | iconv -t $e >log.$e; done
        (printf '\357\273\277'; cat log) >log.bom",
    );
    let plain = answer_of(&mut lab.harness(&["triage", "log"]));
    assert_eq!((&plain["kind"], &plain["failures"][0]["test"]), (&"crash".into(), &"halo".into()));
    for form in "gzip xz bzip2 zstd pzstd zip tgz UTF-16 UTF-16LE UTF-16BE bom".split(' ') {
        let file = File::open(lab.folder.join(format!("log.{form}"))).unwrap();
        assert_eq!(answer_of(lab.harness(&["triage", "-"]).stdin(file)), plain, "{form}");
    }
}

#[apply(test!)]
fn one_bug_in_twelve_logs_is_one_finding() {
    let lab = Lab::empty();
    for port in 1..=12 {
        let crash = format!(
            "[buildd{port}:{port}1:0:{port}1] Caught signal 11 (Segmentation fault)\n==== backtrace ====\n 0  /usr/lib/port{port}/libmpi.so.12(pack_header+0x{port}) [0x7f0{port}]\n"
        );
        let other = if port == 7 { "FAIL: sums\n" } else { "" };
        lab.write(&format!("logs/{port}.log"), format!("PASS: first\n{crash}FAIL: halo\n{other}"));
    }
    lab.write("logs/clean.log", "PASS: halo\n");
    lab.write("logs/other.log", "ring.c:3:1: error: unknown type name\n");
    shell(&lab, "zip -qr logs.zip logs");
    let answer = answer_of(&mut lab.harness(&["triage", "logs.zip"]));
    let outline = |finding: &Value| {
        json!([finding["kind"], finding["tests"], finding["files"].as_array().unwrap().len()])
    };
    let findings: Vec<_> = answer["findings"].as_array().unwrap().iter().map(outline).collect();
    assert_eq!(findings, [json!(["crash", ["halo"], 12]), json!(["test_failure", ["sums"], 1])]);

    let files =
        ["triage", "logs/1.log", "missing", "logs/2.log", "logs/clean.log", "logs/other.log"];
    let output = lab.harness(&files).output().unwrap();
    let said = printed(&output);
    let parts = [
        "1 finding in 4 files",
        "2: logs/1.log, logs/2.log",
        "logs/clean.log: no failure was recognised",
        "unknown type name",
        "cannot read missing",
    ];
    assert!(
        output.status.code() == Some(2) && parts.iter().all(|part| said.contains(part)),
        "{said}"
    );
}

#[apply(test!)]
fn ctests_own_output_ties_a_real_crash_to_its_test() {
    let lab = Lab::empty();
    let program = lab.compile(
        "mpich",
        "misbehave",
        &[checkout("harness/tests/programs/misbehave.c").as_str()],
    );
    let test = |mode: &str| format!("add_test({mode} mpiexec.mpich -n 2 {program} {mode})\n");
    lab.write("CTestTestfile.cmake", test("ok") + &test("segv") + "add_test(sums false)\n");
    shell(&lab, "ulimit -c 0; ! ctest -V --output-on-failure -j 2 >log 2>&1");
    let answer = answer_of(&mut lab.harness(&["triage", "log"]));
    assert_eq!(answer["failed_tests"], json!(["segv", "sums"]), "{answer:#}");
    let signals: Vec<_> =
        answer["failures"].as_array().unwrap().iter().map(|it| it["signal"].as_str()).collect();
    assert_eq!(signals, [Some("SIGSEGV"), None], "{answer:#}");
}

#[apply(test!)]
fn the_labs_own_build_logs_raise_no_alarm() {
    let logs = fs::read_dir(cache().join("logs")).unwrap().map(|entry| entry.unwrap().path());
    let answer = answer_of(Lab::empty().harness(&["triage"]).args(logs));
    assert!(
        answer["files"].as_array().unwrap().len() > 1 && answer["findings"] == json!([]),
        "{:#}",
        answer["findings"]
    );
}

#[apply(test!)]
fn a_core_is_explained_plain_compressed_piped_or_cut() {
    const SOURCE: &str = "harness/tests/programs/misbehave.c";
    let lab = Lab::empty();
    let program = lab.compile("mpich", "misbehave", &[checkout(SOURCE).as_str()]);
    lab.inventory(json!({"box": lab.local_host("box", installs(&["mpich"]))}));
    let run = lab.run(json!({
        "programs": {"ring": {"command": format!("{program} segv"), "expect": null}},
        "matrix": {"program": "ring"},
    }));
    let failure = &run.case(&[])["failures"][0];
    let packed = run.folder.join(failure["core"].as_str().unwrap());
    let plain = Command::new("gzip").args(["-dc", packed.as_str()]).output().unwrap().stdout;
    lab.write("core", &plain);

    let mut piped = lab.harness(&["triage", "-"]);
    piped.stdin(File::open(&packed).unwrap());
    for mut command in
        [lab.harness(&["triage", "core"]), lab.harness(&["triage", packed.as_str()]), piped]
    {
        let answer = answer_of(&mut command);
        assert_eq!(answer["kind"], "crash");
        for key in ["signal", "pid", "culprit_function"] {
            assert_eq!(answer["failures"][0][key], failure[key], "{answer:#}");
        }
    }

    fs::rename(&program, lab.folder.join("moved")).unwrap();
    let text = succeed(&mut lab.harness(&["triage", "core"]));
    assert!(text.contains("SIGSEGV") && text.contains("--program"), "{text}");
    let text = succeed(&mut lab.harness(&["triage", "core", "--program", "moved"]));
    let place = format!("send_header at misbehave.c:{}", line_of(SOURCE, "the null store"));
    assert!(text.contains(&place), "{text}");

    lab.write("cut", &plain[..plain.len() / 2]);
    let text = succeed(&mut lab.harness(&["triage", "cut"]));
    assert!(text.contains("SIGSEGV") && text.contains("The core was cut"), "{text}");
}

#[apply(test!)]
fn what_is_no_log_has_no_failure() {
    let lab = Lab::empty();
    lab.write("empty", "");
    let mut random = fastrand::Rng::with_seed(1);
    lab.write("garbage", (0..100_000).map(|_| random.u8(..)).collect::<Vec<_>>());
    for name in ["empty", "garbage"] {
        let text = succeed(&mut lab.harness(&["triage", name]));
        assert!(text.starts_with("no failure was recognised, which does not prove"), "{text}");
        assert_eq!(text.contains("is not text"), name == "garbage", "{text}");
        assert_eq!(answer_of(&mut lab.harness(&["triage", name]))["kind"], "none");
    }
}

#[apply(test!)]
fn what_cannot_be_read_is_an_error_that_names_it() {
    let lab = Lab::empty();
    lab.write("folder/log", "");
    lab.write("broken.gz", b"\x1f\x8b\x08\0 and no more");
    lab.write("log", "Segmentation fault\n".repeat(100));
    shell(&lab, "for z in xz bzip2 zstd; do $z <log | head -c 30 >cut.$z; done; zip -q whole.zip log; head -c 60 whole.zip >cut.zip
        zip -q -P secret locked.zip log; xz --format=lzma <log >log.lzma; iconv -t UTF-32 log >wide; cp /bin/true program");
    for (name, why) in [
        ("folder", "directory"),
        ("missing", "No such file"),
        ("broken.gz", "gzip"),
        ("cut.xz", "xz"),
        ("cut.bzip2", "bzip2"),
        ("cut.zstd", "zstd"),
        ("cut.zip", "zip archive"),
        ("locked.zip", "assword"),
        ("log.lzma", "with lzma"),
        ("wide", "UTF-32"),
        ("program", "a program"),
    ] {
        let output = lab.harness(&["triage", name]).output().unwrap();
        let said = printed(&output);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{said}");
        assert!(
            said.split_once(&format!("cannot read {name}:"))
                .is_some_and(|(_, rest)| rest.contains(why)),
            "{said}"
        );
    }
}
