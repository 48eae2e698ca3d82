"""The docs' `sh` and `python` blocks run, page by page, in a project where the demo has been run."""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import pandas as pd
import pytest
import yaml

from benchmarks.common import BIN, ROOT
from deq_rul.config import Settings

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_run(page, demo_project, project):
    for outputs in ("data", "mlruns"):
        shutil.copytree(demo_project / outputs, project / outputs)
    # Its own copy of the code, to which a page may add.
    shutil.copytree(ROOT / "src", project / "src", dirs_exist_ok=True)
    paths = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(project / "src")}
    environment = os.environ | paths
    log = project / "output.txt"
    for language, code in BLOCK.findall(page.read_text()):
        command = ["bash", "-ec", code] if language == "sh" else [BIN / "python", "-c", code]
        with log.open("w") as output:
            block = subprocess.Popen(
                command, cwd=project, env=environment, stdout=output, stderr=output, start_new_session=True
            )
        try:
            assert block.wait(600) == 0, code + log.read_text()[-3000:]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(block.pid, signal.SIGTERM)


def test_every_setting_is_documented_with_its_default():
    table = (ROOT / "docs/configuration.md").read_text().partition("## Settings")[2].partition("\n## ")[0]
    documented = {key: yaml.safe_load(value) for key, value in re.findall(r"^\| `(\S+)` \| (.+?) \|", table, re.M)}
    assert documented == pd.json_normalize(Settings().model_dump(mode="json")).astype(object).iloc[0].to_dict()
