"""What a new user mistypes gets an answer that says what to write."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from cli.launcher.front import BUILD, CUSCRIBE, LIBRARY, ROOT, call, run


@pytest.fixture(autouse=True)
def files(in_empty_folder):
    shutil.copy("/bin/echo", "app")
    Path("train.py").touch()
    Path("kernel.cu").touch()
    Path("out").mkdir()


def answer(line, status=2):
    result = call(CUSCRIBE, *shlex.split(line))
    assert (result.returncode, result.stdout) == (status, "")
    return re.sub(r"\nTry '.*", "", result.stderr).strip()


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("shwo", "unknown verb 'shwo'; did you mean 'show'?"),
        ("lsat", "did you mean 'last'?"),
        ("rnu ./app", "did you mean 'run'?"),
        ("help chekc", "did you mean 'check'?"),
        ("stat", "did you mean 'stats'? Or to record it, write 'cuscribe run stat'"),
        ("grep nan", "did you mean 'cuscribe show --grep nan'?"),
        ("grep 'nan|inf'", "did you mean 'cuscribe show --grep PATTERN'?"),
        ("record ./app", "did you mean 'cuscribe run ./app'?"),
        ("ls", "did you mean 'cuscribe runs'?"),
        ("./app", "'./app'; to record it, write 'cuscribe run ./app'"),
        ("app 3", "'app'; to record it, write 'cuscribe run ./app ...'"),
        ("train.py", "write 'cuscribe run python3 train.py'"),
        ("out", "to read it, write 'cuscribe show out'"),
        ("a.log.gz", "to read it, write 'cuscribe show a.log.gz'"),
        ("zebra", "unknown verb 'zebra'"),
        ("''", "unknown verb ''"),
        ("-V", "did you mean 'cuscribe --version'?"),
        ("--verison", "did you mean '--version'?"),
        ("--show", "did you mean 'cuscribe show'?"),
        ("--blame ./app", "comes after the verb, as in 'cuscribe run --blame ...'"),
        ("-", "unknown option '-'; a verb's options come after the verb"),
        ("run --balme ./app", "unknown option '--balme'; did you mean '--blame'?"),
        ("run --ring_size=1M ./app", "did you mean '--ring-size'?"),
        ("run --exitcode=3 ./app", "did you mean '--error-exitcode'?"),
        ("run --zebra ./app", "unknown option '--zebra'"),
        ("run --=x ./app", "unknown option '--=x'"),
        ("show --colour=never", "did you mean '--color'?"),
        ("show --exact", "unknown option '--exact'; it belongs to run"),
        ("run -kernel add ./app", "'-kernel' needs two dashes: --kernel"),
        ("show out -json", "'-json' needs two dashes: --json"),
        ("run -k=add ./app", "write -k add"),
        ("run --blame on ./app", "'on' would be taken for the application; write --blame=on"),
        ("run --blame true ./app", "write --blame=true"),
        ("run --sync false --blame ./app", "write --sync=false"),
        ("run --core 1 ./app", "--core takes no value, so '1' would be taken for the application"),
        ("show nan", "to look for that text, put --grep before it"),
        ("show help", "did you mean --help?"),
        ("report bug.html", "to write to that file, put -o before it"),
        ("show absent.log.gz", "absent.log.gz: No such file or directory"),
        ("check nan", "nan: No such file or directory"),
        ("diff good bad", "No such file or directory"),
    ],
)
def test_a_slip_is_refused(line, ending):
    assert answer(line).endswith(ending)


@pytest.mark.parametrize(
    ("command", "status", "ending"),
    [
        ("train.py", 127, "command not found; write python3 train.py"),
        ("./train.py", 126, "Permission denied; write python3 ./train.py"),
        ("./kernel.cu", 126, "compile it first, with nvcc"),
        ("N=1 ./app", 127, "a variable goes before `cuscribe run`"),
        ("'./app 3'", 127, "leave out the quotes"),
        ("out", 127, "out: command not found"),
        ("--blame -- on", 127, "on: command not found"),
    ],
)
def test_a_command_that_cannot_start(command, status, ending):
    assert answer(f"run {command}", status).endswith(ending)


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("run --quiet true", ""),
        ("run --quiet ./app on -blame -k=1", "on -blame -k=1\n"),
        ("run --quiet --stop-at -blame -kadd printenv CUSCRIBE_KERNEL", "add\n"),
        ("show --text -g=1 text", "x=1 -json\n"),
        ("show text --text --grep -json", "x=1 -json\n"),
    ],
)
def test_what_only_resembles_a_slip_works(line, printed):
    Path("text").write_text("x=1 -json\nother\n")
    result = call(CUSCRIBE, *shlex.split(line))
    assert (result.returncode, result.stdout) == (0, printed)


def warnings(door, **variables):
    """Those about the variables, from a program that prints on the stand-in."""
    variables = {f"CUSCRIBE_{name}": value for name, value in variables.items()}
    variables |= {"LD_LIBRARY_PATH": BUILD / "standin", "CUSCRIBE_ECHO": "off"}
    if door == "run":
        result = run(BUILD / "standin/demo", variables=variables)
    else:
        result = call(BUILD / "standin/demo", variables={**variables, "LD_PRELOAD": LIBRARY})
    assert result.returncode == 0
    assert list(Path("cuscribe-logs").glob("*.log.gz"))
    return re.findall(r"^cuscribe: CUSCRIBE_(.*)", result.stderr, re.M)


@pytest.mark.parametrize("door", ["run", "preload"])
def test_a_variable_that_does_nothing_gets_one_warning(door):
    harmless = {"HOME": "/opt/cuscribe", "OUT": "out", "EMPTY": "", "RUN_ID": "7"}
    assert warnings(door, CORE="/tmp", DIRR="/tmp", RINGSIZE="1M", ZEBRA="1", **harmless) == [
        "CORE does nothing; write `cuscribe run --core`",
        "DIRR does nothing; did you mean CUSCRIBE_DIR?",
        "RINGSIZE does nothing; did you mean CUSCRIBE_RING_SIZE?",
        "ZEBRA does nothing; `cuscribe run --help` names the variables that do",
    ]


def test_quiet_leaves_that_warning_out():
    assert warnings("preload", CORE="1", QUIET="on") == []


def test_each_flag_of_run_that_has_no_variable_is_named():
    page = (ROOT / "docs/recording.md").read_text()
    flags = set(re.findall(r"^\| `--([\w-]+)[^`]*` \| [^`]", page, re.M)) - {"no-front"}
    assert "core" in flags
    for flag in flags:
        variable = "CUSCRIBE_" + flag.upper().replace("-", "_")
        assert f"write `cuscribe run --{flag}" in run("true", variables={variable: 1}).stderr


def test_no_variable_that_the_sources_name_is_said_to_do_nothing():
    sources = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".c", ".h", ".py")]
    names = {name for path in sources for name in re.findall(r'"(CUSCRIBE_\w+)"', path.read_text())}
    assert "CUSCRIBE_CORE_REQUEST" in names
    of_options = re.findall(r"Variable:\s+(\w+)", run("--help").stdout)
    for name in names - set(of_options):
        assert "does nothing" not in run("true", variables={name: 1}).stderr
