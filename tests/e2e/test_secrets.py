"""Secrets on the command line stay out of the log, and out of what is made from an older log."""

import gzip
import sys

import pytest

from cli.writer import Writer
from support.builds import needs_plain_build
from support.runs import BUILD, verb

USE_CUDA = (
    "import ctypes as c; d = c.CDLL('libcuda.so.1'); d.cuInit(0);"
    " d.cuDevicePrimaryCtxRetain(c.byref(c.c_void_p()), 0)"
)


@needs_plain_build
def test_the_log_has_none(capture):
    words = ("--token", "hush 1", "HF_TOKEN=hush2", "https://me:hush3@host/", "--max-tokens=5")
    cut_off = "--password=" + "hush" * 2000
    env = {"LD_LIBRARY_PATH": BUILD / "standin"}
    run = capture(sys.executable, "-c", USE_CUDA, *words, cut_off, "end", env=env)
    (path,) = run.log_paths
    masked = "--token *** HF_TOKEN=*** https://***@host/ --max-tokens=5 --password=*** end"
    assert f'{USE_CUDA} {masked}"' in gzip.decompress(path.read_bytes()).decode()


@pytest.mark.parametrize("words", ["report -o -", "export", "runs", "runs --json", "show --notes"])
def test_what_is_made_from_an_older_log_has_none(tmp_path, words):
    log = Writer(tmp_path, command='sh -c app --token "hush 1" --api-key=hush2 in')
    made = verb(*words.split(), log.launch("k#1").line("text").close())
    assert "sh -c app --token *** --api-key=*** in" in made.stdout
    assert "hush" not in made.stdout
