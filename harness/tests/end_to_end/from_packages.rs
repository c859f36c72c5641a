//! Installs that a host makes from Debian's and conda-forge's packages.

use std::fs;
use std::process::Command;

use camino::Utf8PathBuf;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::architectures::{assert_hang_is_located, at_the_null_store, script};
use crate::gate::Running;
use crate::lab::{
    Lab, Run, assert_case, cache, checkout, hanging, install, misbehaving, printed, succeed,
    wait_until,
};

const STARTUP: &str = "matrix: {program: startup}";

/// A lab whose host has no install yet, but has already unpacked the packages that `lab/install` took.
fn lab_with_unpacked_packages() -> Lab {
    install("mpich-s390x");
    let lab = Lab::empty_in(cache());
    let labs = cache().join("mpich-s390x").canonicalize_utf8().unwrap();
    fs::create_dir_all(host_cache(&lab)).unwrap();
    for entry in labs.parent().unwrap().read_dir_utf8().unwrap().flatten() {
        if entry.file_name().starts_with("deb-") {
            std::os::unix::fs::symlink(entry.path(), host_cache(&lab).join(entry.file_name()))
                .unwrap();
        }
    }
    lab
}

/// A lab with the example inventory of Debian's ports, whose installs are kept in the lab's cache.
fn lab_with_every_port() -> Lab {
    install("mpich-s390x");
    let lab = Lab::empty();
    let starter = fs::read_to_string(checkout("inventory/examples/debian-ports.yaml")).unwrap();
    lab.write("inventory/hosts.yaml", starter.replace("~/.cache", cache().join("ports").as_str()));
    lab
}

fn host_cache(lab: &Lab) -> Utf8PathBuf {
    lab.workdir("here").join(format!("harness-{}/cache", rustix::process::geteuid().as_raw()))
}

/// The folders of installs in the host's cache, whole or not.
fn prefixes(lab: &Lab) -> Vec<String> {
    let all = host_cache(lab).read_dir_utf8().into_iter().flatten().flatten();
    let folders =
        all.filter(|entry| entry.file_name().starts_with("mpi-") && entry.path().is_dir());
    folders.map(|entry| entry.file_name().to_owned()).collect()
}

fn use_installs(lab: &Lab, mpi: Value) {
    lab.inventory(json!({"here": lab.local_host("here", mpi)}));
}

fn bookworm(arch: &str, mpi: &str, more: Value) -> Value {
    let mut packages = json!({"debian": "bookworm", "arch": arch, "mpi": mpi});
    packages.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    json!({"packages": packages})
}

fn built<'a>(run: &'a Run, install: &str) -> &'a Value {
    let installs = run.json["hosts"][0]["installs"].as_array().unwrap();
    &installs.iter().find(|it| it["name"] == install).unwrap()["built"]
}

fn package<'a>(built: &'a Value, name: &str) -> Option<&'a Value> {
    built["packages"].as_array().unwrap().iter().find(|package| package["name"] == name)
}

fn shell(lab: &Lab, code: &str) -> String {
    let mut command = Command::new("sh");
    succeed(command.args(["-ec", code]).current_dir(&lab.folder)).trim().to_owned()
}

/// Makes `build/NAME_ARCH.deb` of what the folder `NAME_ARCH` holds.
fn make_deb(lab: &Lab, name: &str, arch: &str, version: &str, depends: &str) {
    let control = format!(
        "Package: {name}\nVersion: {version}\nArchitecture: {arch}\nDepends: {depends}\n\
         Maintainer: none\nDescription: made by a test\n"
    );
    let folder = format!("{name}_{arch}");
    lab.write(&format!("{folder}/DEBIAN/control"), control);
    shell(lab, &format!("mkdir -p build; dpkg-deb -Znone --build {folder} build/{folder}.deb"));
}

/// Packages a stripped library that has an injected fault, and its debug symbols as debhelper would.
fn package_a_faulty_library(lab: &Lab, arch: &str, triplet: &str) {
    lab.write("fault.c", "static int store(int *place) {\n  return *place = 1;\n}\nint injected(void) { return store(0); }\n");
    let (multiarch, prefix) =
        (triplet.replace("i686", "i386"), cache().join(format!("mpich-{arch}")));
    shell(
        lab,
        &format!(
            r#"library=libinjected_{arch}/usr/lib/{multiarch}/libinjected.so
            debug=libinjected-dbgsym_{arch}/usr/lib/debug shared=.dwz/{multiarch}/libinjected.debug
            mkdir -p "${{library%/*}}" "$debug/${{shared%/*}}"
            {prefix}/gcc -g -shared -fPIC -Wl,--build-id=0xabcdef12 -o "$library" fault.c
            cp "$library" twin.so
            dwz -m "$debug/$shared" -M "/usr/lib/debug/$shared" "$library" twin.so
            mkdir -p "$debug/.build-id/ab"
            {prefix}/tools/usr/bin/{triplet}-objcopy --only-keep-debug "$library" "$debug/.build-id/ab/cdef12.debug"
            {prefix}/tools/usr/bin/{triplet}-strip "$library""#
        ),
    );
    make_deb(lab, "libinjected", arch, "1", "libc6");
    make_deb(lab, "libinjected-dbgsym", arch, "1", "libinjected (= 1)");
}

/// The candidate is a stand-in: Debian's own library, with one byte more.
#[apply(slow_test!)]
fn a_packagers_own_files_are_tested_on_two_ports_and_a_second_run_needs_no_archive() {
    let lab = lab_with_unpacked_packages();
    let library = "usr/lib/s390x-linux-gnu/libmpich.so.12";
    let mut candidate = fs::read(cache().join("mpich-s390x/root").join(library)).unwrap();
    candidate.push(0);
    lab.write(&format!("libmpich12_s390x/{library}"), candidate);
    let versioned = cache().join("mpich-s390x/root").join(library).read_link_utf8().unwrap();
    shell(&lab, &format!("cd libmpich12_s390x/usr/lib/*; ln libmpich.so.12 {versioned}"));
    make_deb(&lab, "libmpich12", "s390x", "4.0.2-99", "libc6, libhwloc15, libtinfo6");
    package_a_faulty_library(&lab, "s390x", "s390x-linux-gnu");
    package_a_faulty_library(&lab, "i386", "i686-linux-gnu");
    let files = json!({"files": "../bu?ld/*.deb"});
    let mut mpi = json!({
        "candidate": bookworm("s390x", "mpich", files.clone()),
        "narrow": bookworm("i686", "Open MPI", files),
        "unused": bookworm("arm64", "mpich", Value::Null),
    });
    use_installs(&lab, mpi.clone());
    lab.write("crash.c", "#include <mpi.h>\nint injected(void);\nint main(void) { MPI_Init(0, 0); return injected(); }\n");
    let scenario = json!({
        "programs": {"crash": {"source": "crash.c", "cflags": ["-linjected"], "expect": null}},
        "matrix": {"program": ["startup", "crash"], "arch": ["s390x", "i386"]},
    });

    let run = lab.run(&scenario);
    assert!(run.printed.contains("candidate: reading the list of packages"), "{}", run.printed);
    assert!(run.printed.contains("has libopenmpi3-dbgsym, so frames"), "{}", run.printed);
    for (name, is_emulated) in [("candidate", true), ("narrow", false)] {
        let startup = run.case(&[("mpi", name), ("program", "startup")]);
        assert_case(startup, "passed", &[]);
        assert_eq!(startup["emulated"], is_emulated);
        let crash = run.case(&[("mpi", name), ("program", "crash")]);
        assert_case(crash, "crashed", &["store at fault.c:2"]);
    }
    let checksum = |file: &str| shell(&lab, &format!("sha256sum {file} | cut -c 1-64"));
    let loaded = &run.case(&[("mpi", "candidate"), ("program", "startup")])["libraries"][0];
    assert_eq!(loaded["sha256"], checksum(&format!("libmpich12_s390x/{library}")));
    let own = json!({
        "name": "libmpich12", "version": "4.0.2-99", "origin": "file",
        "sha256": checksum("build/libmpich12_s390x.deb"),
    });
    assert_eq!(package(built(&run, "candidate"), "libmpich12"), Some(&own));
    assert!(package(built(&run, "candidate"), "libtinfo6").is_some(), "what it depends on");
    assert_eq!(package(built(&run, "narrow"), "libmpich12"), None, "it is another port's");
    assert_eq!(built(&run, "unused")["state"], "unbuilt");

    // This apt-get is a stand-in for a host without a network.
    let offline = script(
        &lab,
        "offline/apt-get",
        "[ \"$1\" != indextargets ] || exec /usr/bin/apt-get \"$@\"; echo 'E: Failed to fetch'; exit 100",
    );
    mpi["candidate"]["setup"] = json!(format!("PATH={}:$PATH", offline.parent().unwrap()));
    use_installs(&lab, json!({"candidate": mpi["candidate"]}));
    lab.write("test.yaml", STARTUP);
    assert_case(lab.run_with(&["test.yaml", "--refresh"]).case(&[]), "error", &["Failed to fetch"]);
    let again = lab.run_with(&["test.yaml"]);
    assert_case(again.case(&[]), "passed", &[]);
    assert_eq!(built(&again, "candidate")["state"], "cached");
    assert_eq!(built(&again, "candidate")["sha256"], built(&run, "candidate")["sha256"]);

    lab.write(
        "policy.yaml",
        "candidate: candidate\nrequire: {arch: s390x, accept: [emulated, forced]}",
    );
    let signoff = ["signoff", again.folder.as_str(), "--policy", "policy.yaml"];
    let said = printed(&lab.harness(&signoff).output().unwrap());
    let named = format!("libmpich12 4.0.2-99, from `files`  {}", own["sha256"].as_str().unwrap());
    assert!(said.contains(&named), "{said}");
}

#[apply(test!)]
fn what_cannot_be_installed_is_an_error_with_its_cause_and_leaves_nothing() {
    let lab = lab_with_unpacked_packages();
    lab.write("build/notes.deb", "no package");
    make_deb(&lab, "elsewhere", "arm64", "1", "libc6");
    let other_keys = "/usr/share/keyrings/debian-archive-removed-keys.gpg";
    let expected = [
        ("misspelt", json!({"extra": "netpipe-mpch"}), "netpipe-mpch but it is not installable"),
        ("unsigned", json!({"keyring": other_keys}), "is not signed"),
        ("no-suite", json!({"debian": "bookwurm"}), "bookwurm"),
        ("no-package", json!({"files": "../build/notes.deb"}), "notes.deb is not a Debian package"),
        ("other-port", json!({"files": "../build/else*"}), "is a package for s390x"),
    ];
    let mpi =
        expected.iter().map(|(name, more, _)| (*name, bookworm("s390x", "mpich", more.clone())));
    use_installs(&lab, mpi.collect());
    let run = lab.run(STARTUP);
    for (name, _, cause) in expected {
        assert_case(run.case(&[("mpi", name)]), "error", &["cannot install", cause]);
    }
    assert_eq!((run.status, prefixes(&lab)), (3, Vec::new()));

    // This apt-get is a stand-in for one that is still downloading.
    let arrived = lab.folder.join("arrived");
    let slow = script(&lab, "slow/apt-get", &format!("true >{arrived}; exec sleep 600"));
    let mut entry = bookworm("s390x", "mpich", Value::Null);
    entry["setup"] = json!(format!("PATH={}:$PATH", slow.parent().unwrap()));
    use_installs(&lab, json!({"slow": entry}));
    let running = Running::start(lab.harness(&["run", "test.yaml"]));
    wait_until("apt starts", || arrived.exists());
    assert_ne!(prefixes(&lab), [""; 0]);
    running.signal(Signal::INT);
    assert_eq!(running.wait().status.code(), Some(130));
    assert_eq!((prefixes(&lab), lab.leftovers()), (Vec::new(), Vec::new()));
}

#[apply(slow_test!)]
fn a_full_disk_is_named_and_leaves_no_install() {
    let lab = Lab::empty();
    use_installs(&lab, json!({"big": bookworm("s390x", "mpich", Value::Null)}));
    lab.write("test.yaml", STARTUP);
    let (workdir, harness) = (lab.workdir("here"), env!("CARGO_BIN_EXE_harness"));
    let code = format!(
        "mkdir {workdir} && mount -t tmpfs -o size=150m small {workdir} && {harness} run test.yaml; ls {}",
        host_cache(&lab)
    );
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-c", &code]).current_dir(&lab.folder);
    let said = printed(&unshare.output().unwrap());
    assert!(said.contains("cannot install big") && said.contains("is full"), "{said}");
    assert!(!said.lines().any(|line| line.starts_with("mpi-")), "{said}");
}

/// The archive of debug symbols is a stand-in, signed by the test, with a package that holds no symbols.
#[apply(slow_test!)]
fn debug_symbols_come_from_their_archive_and_refresh_takes_what_is_new_there() {
    let lab = lab_with_unpacked_packages();
    // apt reads the real addresses from these two lists.
    let list = "apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1";
    let mirror = format!("mirror+file:{}", lab.write("mirrors", shell(&lab, list) + "\n"));
    lab.write("mirrors-debug", format!("file:{}/\n", lab.folder));
    shell(
        &lab,
        "sqop generate-key none >key; sqop extract-cert --no-armor <key >own.gpg
        cat /usr/share/keyrings/debian-archive-keyring.gpg own.gpg >keyring.gpg",
    );
    let more = json!({"mirror": mirror, "keyring": lab.folder.join("keyring.gpg")});
    use_installs(&lab, json!({"narrow": bookworm("i386", "mpich", more)}));
    let first = lab.run(STARTUP);
    assert!(first.printed.contains("has libmpich12-dbgsym, so"), "{}", first.printed);

    let version = package(built(&first, "narrow"), "libmpich12").unwrap()["version"].as_str();
    make_deb(&lab, "libmpich12-dbgsym", "i386", version.unwrap(), "libmpich12");
    shell(
        &lab,
        r#"list=main/binary-i386/Packages; mkdir -p dists/bookworm-debug/${list%/*}
        dpkg-scanpackages build >dists/bookworm-debug/$list; cd dists/bookworm-debug
        printf 'Suite: bookworm-debug\nDate: %s\nComponents: main\nArchitectures: i386\nSHA256:\n %s %s %s\n' \
            "$(date -Ru)" "$(sha256sum <$list | cut -c 1-64)" "$(wc -c <$list)" $list >Release
        sqop sign ../../key <Release >Release.gpg"#,
    );
    for (flags, has_them) in [(&[][..], false), (&["--refresh"], true), (&[], true)] {
        let run = lab.run_with(&[&["test.yaml"], flags].concat());
        assert_case(run.case(&[]), "passed", &[]);
        assert_eq!(package(built(&run, "narrow"), "libmpich12-dbgsym").is_some(), has_them);
    }
}

/// This machine has Debian's MPICH and hwloc installed, under the names that the stand-ins lack.
#[apply(slow_test!)]
fn a_native_install_runs_from_another_suite_and_takes_no_library_from_the_host() {
    let lab = lab_with_unpacked_packages();
    make_deb(&lab, "libhwloc15", "amd64", "99", "libc6");
    make_deb(&lab, "libmpich13", "amd64", "99", "libc6");
    let mpi = json!({
        "newer": bookworm("amd64", "mpich", json!({"debian": "trixie"})),
        "emptied": bookworm("amd64", "mpich", json!({"files": "../build/libhwloc*"})),
        "renamed": bookworm("amd64", "mpich", json!({"files": "../build/libmpich*"})),
    });
    use_installs(&lab, mpi);
    let run = lab.run(STARTUP);
    let newer = run.case(&[("mpi", "newer")]);
    assert_case(newer, "passed", &[]);
    let prefix = built(&run, "newer")["prefix"].as_str().unwrap();
    assert!(newer["libraries"][0]["path"].as_str().unwrap().starts_with(prefix), "{newer:#}");
    assert_case(run.case(&[("mpi", "emptied")]), "error", &["libhwloc.so.15"]);
    assert_case(run.case(&[("mpi", "renamed")]), "error", &["your libmpich13 does not have"]);
}

/// The work directory is kept, since sixteen installs take long to download.
#[apply(slow_test!)]
fn on_every_port_a_crash_has_one_line_and_signature_and_a_hang_has_stacks() {
    let lab = lab_with_every_port();
    lab.write("crash.yaml", misbehaving(&["segv"]).to_string());
    lab.write("hang.yaml", hanging("timeout").to_string());
    // docs/reference/architectures.md explains why the emulator cannot run these.
    let smoke = fs::read_to_string(checkout("scenarios/smoke.yaml")).unwrap();
    lab.write("smoke.yaml", smoke + "exclude: [{mpi: openmpi-riscv64, transport: tcp}]\n");
    let run = lab.run_with(&["smoke.yaml", "crash.yaml", "hang.yaml"]);

    // Without it, no case could check which library its ranks loaded.
    for install in run.json["hosts"][0]["installs"].as_array().unwrap() {
        assert!(install["library"]["sha256"].is_string(), "{install:#}");
    }

    let crashes = run.cases_with(&[("mode", "segv")]);
    assert_eq!(crashes.len(), 16);
    for case in &crashes {
        assert_case(case, "crashed", &["rank 1", "SIGSEGV", &at_the_null_store()]);
        assert_eq!(case["signature"], crashes[0]["signature"], "{case:#}");
    }
    run.cases_with(&[("mode", "hang")]).into_iter().for_each(assert_hang_is_located);
    for case in run.cases().iter().filter(|case| case["scenario"] == "smoke") {
        assert_case(case, "passed", &[]);
    }
}

/// A library without unwind tables stands in for the stubs between libraries, in which a spinning rank is only rarely stopped.
#[apply(slow_test!)]
fn a_risc_v_rank_that_cannot_unwind_its_stack_still_names_its_mpi_call() {
    let lab = lab_with_every_port();
    lab.write(
        "app/spin.c",
        r#"#include <stdlib.h>
        void spin(void) { if (system("{ sleep 1; echo timeout >../../give-up; } &") == 0) for (;;); }"#,
    );
    lab.write(
        "app/main.c",
        "#include <mpi.h>
        MPI_User_function spin;
        int main(void) { int one = 1, sum; MPI_Op op; MPI_Init(0, 0); MPI_Op_create(spin, 1, &op);
        MPI_Allreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD); return 0; }",
    );
    let build = [
        "$CC -shared -fPIC -fno-asynchronous-unwind-tables -fno-unwind-tables -o libspin.so spin.c",
        "$CC -g -o app main.c -L. -lspin -Wl,-rpath,$PWD",
    ];
    let run = lab.run(json!({
        "programs": {"app": {"source": "app", "build": build, "executable": "app", "expect": null}},
        "matrix": {"program": "app", "mpi": "mpich-riscv64"},
    }));
    assert_case(run.case(&[]), "hung", &["in MPI_Allreduce at main.c:4"]);
}

/// Nothing is injected here.
#[apply(slow_test!)]
fn bisect_walks_the_versions_of_a_conda_package() {
    install("releases/openmpi-4.1.1");
    let lab = Lab::empty();
    use_installs(&lab, json!({"walked": {"packages": {"conda": "openmpi=4.1.*"}}}));
    let scenario = checkout("scenarios/examples/external32-long.yaml");
    let output = lab.harness(&["bisect", scenario.as_str(), "--json"]).output().unwrap();
    let found: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    assert_eq!(found["first_fixed"], "4.1.2", "{}", printed(&output));
    assert_eq!(found["before"]["name"], "4.1.1");
}
