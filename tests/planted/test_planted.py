"""Generated programs on the stand-in. PLANTED_FIRST and PLANTED_COUNT choose the seeds."""

import pytest

from planted.generator import EVEN_SEEDS, Program, chosen_seeds
from planted.judge import Judge, describe
from support.runs import BUILD


@pytest.mark.parametrize("seed", chosen_seeds(EVEN_SEEDS))
@pytest.mark.slow
def test_a_program_ends_as_on_stock_and_its_culprit_is_found(tmp_path, seed):
    program = Program(seed, linger=350)
    command = [BUILD / "planted/interpreter", None]
    judge = Judge(tmp_path, command, env={"LD_LIBRARY_PATH": BUILD / "standin"})
    if wrongs := judge.wrongs(program, {}, {"blame": True}):
        pytest.fail(describe(program, wrongs), pytrace=False)
