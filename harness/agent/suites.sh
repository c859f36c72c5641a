# shellcheck shell=sh disable=SC2154 # `build` is set in build.sh, and the harness_ variables in shell.sh
# Builds a suite of tests, lists them, and builds single ones.

# last_suite_step CODE: a test that does not compile must not take the others with it. The log is kept for that test.
last_suite_step() {
    own_step "$1" >"$build/last.log" 2>&1 || cp "$build/last.log" "$build/files/.harness-failure"
    cat "$build/last.log"
}

# enter_suite KEY: goes to the top of a built suite, with the build's own wrappers first on PATH.
enter_suite() {
    build=$harness_workdir/cache/$(readlink "$harness_workdir/cache/$1") || return
    cd "$build" || return
    export HARNESS_PATH="$PATH"
    export PATH="${build%/*}/bin:$PATH"
}

reply_build_failure() {
    [ ! -f .harness-failure ] || { part failure && tail -c 1048576 .harness-failure; }
}

# reply_testlists FILE: every list that has this one's name, every folder, and the settings of `runtests`.
reply_testlists() {
    find . -type f -name "${1##*/}" | while IFS= read -r file; do
        reply list "${file#./}"
        part text
        head -c 16777216 "$file"
    done
    part folders
    find -L . -maxdepth 32 -type d 2>/dev/null
    part runtests
    grep -s '^\$[A-Za-z]* *= *"[a-z]*";' "$(dirname "./$1")/runtests"
    return 0
}

# reply_ctest FOLDER
reply_ctest() {
    reply top "$build"
    reply top "$(pwd -P)"
    command -v ctest >/dev/null || ! reply problem "the host has no ctest" || return
    [ -f "$1/CTestTestfile.cmake" ] || ! reply problem "there is no $1/CTestTestfile.cmake" || return
    tests=$(cd "./$1" && ctest --show-only=json-v1) && reply json "$tests"
}

# reply_lookups FOLDER NAME [FOLDER NAME]...: a launcher looks for a bare name in its directory, and then on PATH.
reply_lookups() {
    while [ $# -gt 1 ]; do
        tool=
        is_program "$1/$2" || tool=$(PATH=$HARNESS_PATH && find_tool "$2" && printf %s "$tool")
        reply found "${tool:-$1/$2}"
        shift 2
    done
}

# has_test KEY EXECUTABLE: whether the test is there, from a build of which no step failed.
has_test() {
    (cd "$harness_workdir/cache/$1" && is_program "$2" && [ ! -e .harness-failure ])
}

# make_test EXECUTABLE [FOLDER TARGET]...
make_test() {
    executable=$1
    shift
    ! is_program "$executable" || return 0
    while [ $# -gt 1 ]; do
        (cd "./$1" && step make "$2") || true
        shift 2
    done
    is_program "$executable"
}

# reply_missing EXECUTABLE...: names those that are not there.
reply_missing() {
    for executable; do
        is_program "$executable" || reply missing "$executable"
    done
}

# place_test KEY EXECUTABLE: puts the uploaded file into this host's copy of a suite.
place_test() {
    use_job "$harness_id"
    chmod +x "$job/upload" && mv -f "$job/upload" "$harness_workdir/cache/$1/$2"
}
