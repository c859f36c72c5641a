# shellcheck shell=bash
# What the benchmarks share: a scratch folder, inputs for the harness, samples, and the report.
#
# A benchmark fails only when something did not work. A missed target is a result, and is printed.
source "$(dirname "${BASH_SOURCE[0]}")/../lib/common.sh"
source "$CHECKOUT/lab/lib/packages.sh"

# Figures are read back as numbers, so they need a decimal point.
export LC_ALL=C

BENCH=$CHECKOUT/lab/bench
# The release against which some targets are set.
# shellcheck disable=SC2034
RELEASED=7434c93
MPICH='{"mpich": {"mpiexec": "mpiexec.mpich", "mpicc": "mpicc.mpich"}}'

# prepare PACKAGE...
# Finds or builds $HARNESS, and enters a scratch folder, $WORK, which only a failure leaves behind.
prepare() {
    install_packages gcc libc6-dev mpich libmpich-dev jq "$@"
    if [[ ! ${HARNESS:-} ]]; then
        have cargo || die "cargo is not on PATH; install Rust, or set HARNESS"
        (cd "$CHECKOUT" && cargo build --release --locked --target-dir target)
        HARNESS=$CHECKOUT/target/release/harness
    fi
    local program
    program=$(type -P "$HARNESS") || die "HARNESS is not a program: $HARNESS"
    HARNESS=$(realpath "$program")
    WORK=$(mktemp --directory --tmpdir harness-bench.XXXXXX)
    export HARNESS WORK

    trap 'if (($? == 0)); then rm -rf "$WORK"; else say "the inputs and logs are in $WORK"; fi' EXIT
    cd "$WORK" || exit
    mkdir samples
    gcc -O2 -o measure "$BENCH/measure.c"
    say "$HARNESS on $(nproc) processors, with a load of $(cut -d ' ' -f 1 /proc/loadavg)"
}

# check_out COMMIT FOLDER
check_out() {
    git clone --quiet --no-checkout "$CHECKOUT" "$2"
    git -C "$2" checkout --quiet --detach "$(git -C "$CHECKOUT" rev-parse "$1")"
}

# require_counts VARIABLE...
require_counts() {
    local name
    for name; do
        [[ ${!name} =~ ^[1-9][0-9]*$ ]] || die "$name must be a number from 1, not ${!name}"
    done
}

# Inputs. They are written as JSON, which is YAML too, so that jq does the quoting.

# write_inventory SETTINGS
# One host, named bench, with MPICH alone and a build cache that starts empty.
write_inventory() {
    jq --null-input --argjson host "$1" --argjson mpi "$MPICH" --arg workdir "$WORK/host" \
        '{hosts: {bench: ($host + {$mpi, $workdir})}}' >inventory.yaml
}

write_ssh_inventory() {
    "$CHECKOUT/lab/sshd" "$WORK/ssh" bench
    write_inventory '{"ssh_config": "ssh/ssh_config", "slots": 2}'
}

# write_cases FILE COUNT RANKS PROGRAM
# COUNT cases that differ only in two arguments. PROGRAM, a `source` or a `command`, must print "ok".
write_cases() {
    local rows=$2 columns=1
    while ((rows % 10 == 0 && rows > columns * 10)); do
        rows=$((rows / 10)) columns=$((columns * 10))
    done
    jq --null-input --argjson rows "$rows" --argjson columns "$columns" --argjson ranks "$3" --argjson program "$4" '{
        programs: {short: ($program + {args: ["ok", "{{ row }}", "{{ column }}"], expect: "ok"})},
        matrix: {program: "short", $ranks},
        vars: {row: [range($rows)], column: [range($columns)]},
        timeout: "10m"
    }' >"$1"
}

# write_misbehaving FILE ARGUMENT...
write_misbehaving() {
    jq --null-input --arg source "$CHECKOUT/harness/tests/programs/misbehave.c" '{
        programs: {ring: {$source, args: $ARGS.positional, expect: "ring ok"}},
        matrix: {program: "ring"},
        timeout: "10m"
    }' --args "${@:2}" >"$1"
}

# Measuring. A series is the file samples/NAME, with a number on each line.

# measure NAME STATUS COMMAND...
# Runs COMMAND, which must exit with STATUS, and adds to NAME.FIGURE for each figure of measure.c.
# Standard output goes to $OUTPUT, or else to the log.
measure() {
    local name=$1 expected=$2 status=0 figure value
    shift 2
    : >"$name.log"
    ./measure figures "$@" </dev/null >>"${OUTPUT:-$name.log}" 2>>"$name.log" || status=$?
    if ((status != expected)); then
        tail -n 20 "$name.log" >&2
        die "$name exited with $status, not $expected"
    fi
    while read -r figure value; do
        sample "$name.$figure" "$value"
    done <figures
}

# measure_run NAME COUNT passed|crashed HARNESS-RUN-ARGUMENT...
# Measures a run into the folder `run`, which must end with COUNT cases, all of that verdict.
measure_run() {
    local name=$1 count=$2 verdict=$3 status=1
    shift 3
    if [[ $verdict == passed ]]; then
        status=0
    fi
    rm -rf run
    measure "$name" "$status" "$HARNESS" run --out run "$@"
    check_run "$count cases that $verdict" \
        ".complete and (.cases | length == $count and all(.verdict == \"$verdict\"))"
}

# check_run WHAT JQ-CONDITION
check_run() {
    jq --exit-status "$2" run/run.json >/dev/null || die "run/run.json does not show $1"
}

check_crash_is_diagnosed() {
    check_run "rank 1's SIGSEGV, with its function, file and line" '.cases[0].failures[0] |
        .rank == 1 and .signal == "SIGSEGV" and
        any(.frames[]; .function == "send_header" and .file == "misbehave.c" and .line > 0)'
}

# sample SERIES VALUE
sample() {
    echo "$2" >>"samples/$1"
}

# median SERIES
median() {
    jq --slurp 'sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2' "samples/$1"
}

# calculate EXPRESSION
calculate() {
    jq --null-input "$1"
}

# The report.

heading() {
    printf '\n%s\n' "$*"
}

# show LABEL SERIES UNIT [FACTOR]
show() {
    local factor=${4:-1} least most count
    read -r least most count < <(jq --slurp --raw-output "map(. * $factor) | [min, max, length] | @tsv" "samples/$2")
    printf '  %-46s %9.3f %-5s (median of %d, %.3f to %.3f)\n' \
        "$1" "$(calculate "$(median "$2") * $factor")" "$3" "$count" "$least" "$most"
}

# conclude LABEL EXPRESSION UNIT [LIMIT]
conclude() {
    local value target=
    value=$(calculate "$2")
    if (($# > 3)); then
        target=$(jq --null-input --raw-output "if $value <= $4 then \"met\" else \"MISSED\" end")
        target=" target: at most $4, $target"
    fi
    printf '  %-46s %9.3f %-5s%s\n' "$1" "$value" "$3" "$target"
}
