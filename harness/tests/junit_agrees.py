"""Reads a run's junit.xml with junitparser, and fails unless it agrees with run.json on every case."""

import json
import sys
from pathlib import Path

from junitparser import Error, Failure, JUnitXml, Skipped

ELEMENTS: dict[str, list[type]] = {
    "passed": [],
    "crashed": [Failure],
    "hung": [Failure],
    "failed": [Failure],
    "regressed": [Failure],
    "error": [Error],
    "skipped": [Skipped],
}


def letters(text: str) -> str:
    """What is left of a text once JUnit has made it safe and GitLab has dropped its punctuation."""
    return "".join(character for character in text if character.isascii() and character.isalnum())


def main(folder: Path) -> None:
    cases = json.loads((folder / "run.json").read_text())["cases"]
    suites = list(JUnitXml.fromfile(str(folder / "junit.xml")))
    tests = {test.name.rsplit("[", 1)[1].rstrip("]"): (suite, test) for suite in suites for test in suite}
    assert len(tests) == len(cases) == sum(suite.tests for suite in suites), "the counts differ"

    for case in cases:
        suite, test = tests[case["id"].rsplit("-", 1)[-1]]
        assert letters(suite.name) == letters(case["scenario"]), case
        assert test.classname.count(".") == 1, test.classname
        assert [type(result) for result in test.result] == ELEMENTS["skipped" if case["known"] else case["verdict"]], case
        reason = case["reason"] + (f"known issue {case['known']}" if case["known"] else "")
        for result in test.result:
            assert letters(result.message) == letters(reason), (result.message, case)
            assert letters(result.text).startswith(letters(reason)), (result.text, case)


main(Path(sys.argv[1]))
