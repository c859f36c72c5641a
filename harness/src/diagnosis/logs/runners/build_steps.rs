//! What `make`, the package builders and CI systems say of a step that failed. They name no test, but they tell a
//! failure of the tests from one of the build.

use super::{Event, RunnerFormat, build_failed, line, step, tests_failed};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &[
        "*** [",
        "dh_auto_",
        "dpkg-buildpackage: error",
        "E: Build fail",
        "Fail-Stage: ",
        "errored during testing",
        "E: Package build dep",
        "Bad exit status",
        "build stopped",
        "Job failed",
        "##[error]",
        "Error: Process completed",
        "script returned exit",
        "Finished: FAILURE",
        "ERROR: testbed failure",
        "erroneous package",
    ],
    &[
        line(r"\*\*\* \[[^\]]*\] Error \d+ \(ignored\)", |_| Event::Nothing),
        line(
            r"^\S*make(?:\[\d+\])?: \*\*\* \[(?:[^\]]*: )?(?<target>[^\]]+)\] Error (?<status>\d+)",
            |hit| {
                let tests = regex::regex!(
                    r"^(?:check|installcheck|test|tests|testing)(?:-[\w-]+)?$|dh_auto_test|test-suite\.log$"
                );
                step(hit.get("target").is_some_and(|target| tests.is_match(target)), hit)
            },
        ),
        line(r"^ninja: build stopped", build_failed),
        // debhelper, dpkg-buildpackage and sbuild.
        line(r"^dh_auto_test: .* returned exit code (?<status>\d+)", tests_failed),
        line(
            r"^dh_auto_\w+: .* returned exit code|^dpkg-buildpackage: error: |^E: (?:Build failure|Package build dependencies not satisfied)|^Fail-Stage: ",
            build_failed,
        ),
        line(r"ERROR: (?:testbed failure|erroneous package)", build_failed),
        // Julia's package manager.
        line(r"^ERROR: (?:LoadError: )?Package \S+ errored during testing", tests_failed),
        // rpmbuild.
        line(r"Bad exit status from \S+ \(%(?<section>\w+)\)", |hit| {
            step(hit.get("section") == Some("check"), hit)
        }),
        // GitLab, GitHub Actions and Jenkins.
        line(
            r"^(?:ERROR: Job failed|(?:##\[error\]|Error: )Process completed|(?:ERROR: )?script returned).*exit (?:code|status) (?<status>\d+)|^ERROR: Job failed|^##\[error\]|^Finished: FAILURE",
            build_failed,
        ),
    ],
);
