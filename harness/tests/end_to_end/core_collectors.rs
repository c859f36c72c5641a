//! `agent/cores.sh` against imitations of everything that a host may do with a core.
//!
//! Each scene is a script that runs in the rank's directory, under every shell, with `$ROOT` for `/`.
//! The rank is pid 4242 of `ring`; `$OURS` is its core, and `$THEIRS` that of another process.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

const CORES_SH: &str = include_str!("../../agent/cores.sh");

/// Time passes only in `sleep`, where a scene's collector does its `later` work.
const SETTING: &str = r#"
    core_pattern() { printf '%s\n' "$PATTERN"; }
    core_system_root() { printf %s "$ROOT"; }
    core_hard_limit() { echo "${LIMIT:-unlimited}"; }
    core_collector_runs() { [ -e "$ROOT/busy" ]; }
    later() { :; }
    sleep() { echo >>"$ROOT/seconds"; [ "$(wc -l <"$ROOT/seconds")" -ne "${DELAY:-1}" ] || later; }
    put() { mkdir -p "$(dirname "$2")" && cp "$1" "$2"; }
    stale() { put "$OURS" "$1" && touch -t 200001010000 "$1"; }
    APPORT='|/usr/share/apport/apport -p%p -s%s -c%c -d%d -P%P -u%u -g%g -- %E'
    SYSTEMD='|/usr/lib/systemd/systemd-coredump %P %u %g %s %t %c %h'
    ABRT='|/usr/libexec/abrt-hook-ccpp %s %c %p %u %g %t e %P %I %h'
    : >started
"#;

#[apply(test!)]
fn finds_a_core_under_any_file_pattern() {
    for scene in [
        r#"PATTERN=core; put "$OURS" core; after() { [ ! -e core ] && [ ! -e core.origin ]; }"#,
        r#"PATTERN=core; put "$THEIRS" core; put "$OURS" core.4242"#,
        r#"PATTERN=; put "$OURS" .4242"#,
        r#"PATTERN='-%e [%s]*\%%%z.%'; put "$OURS" './-progress thread [11]*\%.'"#,
        r#"PATTERN=core; put "$OURS_32_BIG" core; OURS=$OURS_32_BIG"#,
        r#"PATTERN="$ROOT/%u/%E.%h.%p.%P.%i.%I.%g.%t.%c.%d.%f.%C"
           kept="$ROOT/0/!opt!ring.$(uname -n).4242.9.9.9.0.17.0.1.ring.3"; put "$OURS" "$kept"
           after() { [ -f "$kept" ] && [ "$(cat core.origin)" = "$kept" ]; }"#,
        r#"PATTERN="$ROOT/core.%t"; put "$THEIRS" "$ROOT/core.1"; stale "$ROOT/core.2"; put "$OURS" "$ROOT/core.3"
           after() { [ "$(cat core.origin)" = "$ROOT/core.3" ]; }"#,
        r#"PATTERN=../core.%p; put "$OURS" ../core.4242; after() { [ -f ../core.4242 ]; }"#,
        r#"PATTERN=core; put "$EMULATORS" core; put "$OURS" qemu_ring_20260101-120000_4242.core"#,
    ] {
        assert_outcome(scene, None);
    }
}

#[apply(test!)]
fn never_takes_another_core_and_says_why_there_is_none() {
    for (scene, reason) in [
        ("PATTERN=core", "left no core at core"),
        (r#"PATTERN=core; put "$THEIRS" core"#, "is no core of this rank"),
        (r#"PATTERN=core; echo text >core"#, "is no core of this rank"),
        (r#"PATTERN=core; head -c 70 "$OURS" >core"#, "is no core of this rank"),
        (r#"PATTERN="$ROOT/core"; put "$THEIRS" "$ROOT/core""#, "overwrite each other's"),
        (r#"PATTERN="$ROOT/core.%p"; stale "$ROOT/core.4242""#, "left no core"),
        (r#"PATTERN="$ROOT/%h.%p"; put "$OURS" "$ROOT/another-node.4242""#, "left no core"),
        (r#"PATTERN=core; put "$EMULATORS" core"#, "only one of itself"),
        (r#"PATTERN=core; put "$DEEP_EMULATORS" core"#, "only one of itself"),
        (r#"PATTERN=core LIMIT=0"#, "hard limit on core size is 0"),
        (r#"PATTERN="$ROOT/cores/%p""#, "does not exist"),
        (r#"PATTERN=cores/%p"#, "needs a folder cores/"),
        (r#"PATTERN='|/opt/collect %p'"#, "hands cores to /opt/collect"),
        (r#"PATTERN=$APPORT"#, "outside this container"),
        (
            r#"PATTERN=$APPORT; put "$OURS" "$ROOT/usr/share/apport/apport"; : >"$ROOT/busy""#,
            "apport.log",
        ),
        (r#"PATTERN=$ABRT; put "$OURS" "$ROOT/usr/libexec/abrt-hook-ccpp""#, "MakeCompatCore"),
        (r#"PATTERN=$SYSTEMD; coredumpctl() { return 1; }"#, "coredumpctl info 4242"),
    ] {
        assert_outcome(scene, Some(reason));
    }
}

#[apply(test!)]
fn waits_for_systemd_coredump() {
    assert_outcome(
        r#"PATTERN=$SYSTEMD DELAY=10; : >"$ROOT/busy"; later() { mv "$ROOT/busy" "$ROOT/journal"; }
           coredumpctl() {
               [ -e "$ROOT/journal" ] && [ "$2 $4 $5" = "--since=@$(date -r started +%s) dump 4242" ] &&
                   cp "$OURS" "${3#--output=}"
           }"#,
        None,
    );
    assert_outcome(
        r#"PATTERN=$SYSTEMD; coredumpctl() { return 1; }; zstd() { gzip "$@"; }
           gzip <"$OURS" >"$ROOT/packed"
           later() { put "$ROOT/packed" "$ROOT/var/lib/systemd/coredump/core.ring.1000.5ac32b.4242.1717652311000000.zst"; }"#,
        None,
    );
}

#[apply(test!)]
fn waits_until_apport_has_written_the_whole_core() {
    for place in ["$ROOT/var/lib/apport/coredump/core._opt_ring.1000.5ac3-2b.4242.98765", "core"] {
        let scene = format!(
            r#"PATTERN=$APPORT; head -c 400 "$OURS" >"$ROOT/part"; put "$ROOT/part" "{place}"
               later() {{ put "$OURS" "{place}"; }}"#
        );
        assert_outcome(&scene, None);
    }
    assert_outcome(
        r#"PATTERN=$APPORT; mkdir -p "$ROOT/var/crash"
           printf 'ProcStatus:\n Name:\tring\n Pid:\t4242\n PPid:\t1\n' >"$ROOT/var/crash/_usr_bin_ring.1000.crash"
           printf '#!/bin/sh\nmkdir "$2" && cp "$OURS" "$2/CoreDump"\n' >"$ROOT/bin/apport-unpack"
           chmod +x "$ROOT/bin/apport-unpack"; after() { [ ! -e core.report ]; }"#,
        None,
    );
}

#[apply(test!)]
fn finds_what_abrt_kept() {
    for scene in [
        r#"PATTERN=$ABRT; later() { put "$OURS" "$ROOT/var/spool/abrt/ccpp-2026-01-01-12:00:00-4242/coredump"; }"#,
        r#"PATTERN=$ABRT; mkdir -p "$ROOT/etc/abrt"; echo 'DumpLocation = /big disk' >"$ROOT/etc/abrt/abrt.conf"
           put "$OURS" "$ROOT/big disk/ccpp-2026-01-01-12:00:00-4242/coredump""#,
        r#"PATTERN=$ABRT; put "$OURS" core.4242"#,
    ] {
        assert_outcome(scene, None);
    }
}

/// With no reason, the rank's core must have been kept, and the scene's `after` must hold.
fn assert_outcome(scene: &str, reason: Option<&str>) {
    for shell in ["dash", "bash", "busybox"] {
        let folder = tempfile::tempdir().unwrap();
        let (root, rank) = (folder.path().join("the root's [1]"), folder.path().join("rank \"0\""));
        fs::create_dir_all(root.join("bin")).unwrap();
        fs::create_dir(&rank).unwrap();
        let mut command = Command::new(installed(shell));
        if shell == "busybox" {
            command.arg("sh");
            link_busybox_utilities(&root.join("bin"));
        }
        for (name, core) in [
            ("OURS", core(8, false, 4242, "./ring -n 3")),
            ("OURS_32_BIG", core(4, true, 4242, "./ring")),
            ("THEIRS", core(8, false, 4243, "./ring -n 3")),
            ("EMULATORS", core(8, false, 4242, "/usr/bin/qemu-s390x ./ring")),
            ("DEEP_EMULATORS", core(8, false, 4242, &format!("{}/qemu-s390x", "/deep".repeat(20)))),
        ] {
            fs::write(root.join(name), core).unwrap();
            command.env(name, root.join(name));
        }
        let script = format!(
            "{CORES_SH}\n{SETTING}\nPATH=$ROOT/bin:$PATH; after() {{ :; }}\n{scene}\n\
             find_core \"$PWD\" 4242 ring started && cmp \"$OURS\" core.kept && after"
        );
        let output =
            command.args(["-c", &script]).env("ROOT", &root).current_dir(&rank).output().unwrap();

        let said = String::from_utf8_lossy(&output.stdout);
        let context = format!("{shell}: {scene}\n{output:?}");
        assert_eq!(output.status.code(), Some(reason.is_some().into()), "{context}");
        assert_eq!(said.lines().count(), reason.iter().len(), "{context}");
        assert!(said.contains(reason.unwrap_or_default()) && output.stderr.is_empty(), "{context}");
        assert_eq!(rank.join("core.kept").exists(), reason.is_none(), "{context}");
    }
}

fn installed(name: &str) -> std::path::PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    let found =
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|file| file.exists());
    found.unwrap_or_else(|| panic!("these tests need {name}"))
}

fn link_busybox_utilities(folder: &Path) {
    for utility in "awk cat cp date dd df find grep ln mv od rm sed tail tr uname wc".split(' ') {
        symlink(installed("busybox"), folder.join(utility)).unwrap();
    }
}

/// A core of two notes and one page.
fn core(word: usize, is_big_endian: bool, pid: usize, command: &str) -> Vec<u8> {
    let mut core = vec![0; 4096];
    core[..6].copy_from_slice(&[
        0x7f,
        b'E',
        b'L',
        b'F',
        word as u8 / 4,
        1 + u8::from(is_big_endian),
    ]);
    let (notes_header, load_header) = (64, 72 + 6 * word);
    let (status_note, process_note, process_end) = (180, 220, 376);
    for (offset, size, value) in [
        (16, 2, 4),
        (24 + word, word, notes_header),
        (32 + 3 * word, 2, 2),
        (notes_header + word, word, status_note),
        (load_header + word, word, 1024),
        (load_header + 4 * word, word, 3072),
        (status_note + 4, 4, 20),
        (status_note + 8, 4, 1),
        (process_note + 4, 4, 136),
        (process_note + 8, 4, 3),
        (process_end - 112, 4, pid),
    ] {
        let field = &mut core[offset..offset + size];
        field.copy_from_slice(&(value as u64).to_le_bytes()[..size]);
        if is_big_endian {
            field.reverse();
        }
    }
    let name = command.split(' ').next().unwrap().rsplit('/').next().unwrap();
    for (offset, text) in [(96, format!("{name:.15}")), (80, format!("{command:.79}"))] {
        core[process_end - offset..][..text.len()].copy_from_slice(text.as_bytes());
    }
    core
}
