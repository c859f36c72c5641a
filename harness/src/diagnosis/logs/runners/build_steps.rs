//! What `make`, the package builders and CI systems say of a step that failed. Most name no test, but they tell a
//! failure of the tests from one of the build.

use super::{Event, Hit, Outcome, REACH, Runner, Verdict, line, outcome, step, tests_failed};

pub static RUNNER: Runner = Runner::of_lines(
    &[
        "*** [",
        "dh_auto_",
        "dpkg-buildpackage: error",
        "E: Build fail",
        "Fail-Stage: ",
        "errored during testing",
        "E: Package build dep",
        "Bad exit status",
        "TESTS FAILED",
        "Tests failed for",
        "conda_build.sh",
        "conda_test_runner",
        "==> Error",
        "'check'",
        "'test'",
        "found in build log",
        "found in test log",
        "FAILED: ",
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
        // conda-build.
        line(
            r"(?:^|Error: )TESTS FAILED: \S+|Tests failed for \S+ - moving package|conda_test_runner\.sh.* returned non-zero exit status (?<status>\d+)",
            tests_failed,
        ),
        line(r"conda_build\.sh.* returned non-zero exit status (?<status>\d+)", build_failed),
        // Spack. It gives the command on the line after the error, and then quotes the log.
        line(r"^FAILED: (?<name>\w+::test\w*)(?:: (?<words>.*))?", |hit| {
            Event::Result(Outcome {
                message: hit.owned("words"),
                reach: REACH,
                ..outcome(Verdict::Failed, hit)
            })
        }),
        line(
            r"^==> Error: (?:TestFailure|\d+ tests?(?:\(s\))? (?:in the suite )?failed)|^'\S*(?:make|ninja)' (?:'[^']*' )*'(?:check|test)'$",
            tests_failed,
        ),
        line(r"^==> Error: ", build_failed),
        line(r"^\d+ (?:errors?|warnings?) found in (?:build|test) log:", |_| Event::Echo),
        // GitLab, GitHub Actions and Jenkins.
        line(
            r"^(?:ERROR: Job failed|(?:##\[error\]|Error: )Process completed|(?:ERROR: )?script returned).*exit (?:code|status) (?<status>\d+)|^ERROR: Job failed|^##\[error\]|^Finished: FAILURE",
            build_failed,
        ),
    ],
);

fn build_failed(hit: &Hit) -> Event {
    step(false, hit)
}
