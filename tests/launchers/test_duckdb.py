"""The DuckDB recipe of the docs, as it is written there."""

import os
import re
import subprocess

from cli.writer import Writer
from launchers.cluster import TOOLS, installed
from support.runs import BUILD, ROOT

RANKS = 2048
FIRST_NANS = {1999: 3, 7: 5}  # The launch from which a rank prints NaNs.


def write_rank(folder, rank):
    log = Writer(folder, f"rank{rank}", rank=rank, ranks=RANKS)
    for launch in range(1, 7):
        value = "-nan" if launch >= FIRST_NANS.get(rank, 7) else rank / 8
        for thread in range(4):
            log.line(f"loss = {value}", f"step#{launch}", thread=thread)
    log.line('=a "quoted", \\ finance text', "?#?", None, None)
    log.close()


def test_thousands_of_ranks(tmp_path):
    duckdb = installed("duckdb", "bin/duckdb", "duckdb")
    for rank in range(RANKS):
        write_rank(tmp_path / "cuscribe-logs", rank)
    section = (ROOT / "docs/clusters.md").read_text().split("## Thousands of ranks")[1]
    recipe, answer = re.findall(r"^```\w*\n(.*?)^```", section, re.M | re.S)[:2]
    variables = {
        "PATH": f"{BUILD}:{duckdb.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(TOOLS / "duckdb"),
        "HOME": str(tmp_path),
    }

    def shell(script):
        command = ["bash", "-eo", "pipefail", "-c", script]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    assert shell(recipe) == answer
    totals = "SELECT count(*), count(DISTINCT rank), min(text), max(thread[1]) FROM 'lines.parquet'"
    assert shell(f'duckdb -list -noheader -c "{totals}"') == (
        f'{RANKS * 25}|{RANKS}|=a "quoted", \\ finance text|3\n'
    )
