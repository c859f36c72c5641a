"""Fails unless a sign-off's junit.xml and signoff.html agree with its signoff.json, and every link leads somewhere."""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from junitparser import Failure, JUnitXml, Skipped


def main(folder: Path) -> None:
    record = json.loads((folder / "signoff.json").read_text())
    tests = [test for suite in JUnitXml.fromfile(str(folder / "junit.xml")) for test in suite]
    assert len({test.name for test in tests}) == len(tests), "two tests have one name"
    results = Counter(type(result) for test in tests for result in test.result)
    excepted = sum(cell["state"] == "excepted" for cell in record["cells"])
    assert results[Failure] == len(record["reasons"]) + (not record["go"]), results
    assert results[Skipped] == len(record["known"]) + len(record["inherited"]) + excepted, results
    assert sum(test.classname == "signoff.coverage" for test in tests) == len(record["cells"])

    page = (folder / "signoff.html").read_text()
    assert f" {'Go' if record['go'] else 'No-go'}</h1>" in page
    for link in re.findall(r'href="(?!data:)([^"]*)"', page):
        path, _, anchor = link.replace("&#x2f;", "/").partition("#")
        target = folder.resolve() / unquote(path or "signoff.html")
        assert target.is_file(), link
        assert path or f'id="{anchor}"' in page, link


main(Path(sys.argv[1]))
