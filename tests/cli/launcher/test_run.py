"""`cuscribe run`: options, the preload, the status and the closing line."""

import os
import shutil
import signal
import subprocess
import tempfile

import pytest

from cli.launcher.front import BUILD, CUSCRIBE, LIBRARY, TIMEOUT, call, run

REPORTER = BUILD / "launcher/reporter"


def variables_seen(*flags, **how):
    lines = run(*flags, "env", **how).stdout.splitlines()
    return dict(line.split("=", 1) for line in lines)


def compile_c(source, *flags):
    subprocess.run(["gcc", *flags, "-xc", "-o", "app", "-"], input=source, text=True, check=True)


def test_flags_become_variables_and_outrank_them(tmp_path):
    flags = ["--dir", "out", "--echo=off", "--sync", "--quiet=off", "--block=1-2,*"]
    seen = variables_seen(*flags, variables={"CUSCRIBE_ECHO": "bad", "CUSCRIBE_NAME": "kept"})
    assert seen["CUSCRIBE_DIR"] == f"{tmp_path}/out"
    names = ["ECHO", "SYNC", "QUIET", "BLOCK", "NAME"]
    assert [seen[f"CUSCRIBE_{name}"] for name in names] == ["off", "on", "off", "1-2,*", "kept"]


def test_the_last_value_of_a_flag_wins():
    seen = variables_seen("--echo", "off", "--echo", "plain", "--sync", "--sync=off")
    assert (seen["CUSCRIBE_ECHO"], seen["CUSCRIBE_SYNC"]) == ("plain", "off")


def test_the_default_folder_is_fixed_before_the_application_moves(tmp_path):
    assert variables_seen()["CUSCRIBE_DIR"] == f"{tmp_path}/cuscribe-logs"
    assert not list(tmp_path.iterdir())


def test_flags_after_the_application_are_its_own():
    assert run("printf", "%s,", "--quiet", "--", "", "a b").stdout == "--quiet,--,,a b,"


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--echo=loud", "bad --echo 'loud': expected auto|plain|tagged|off"),
        ("--ring-size=1K", "from 64K to 4G"),
        ("--name=a/b", "no slash"),
        ("--dir=", "bad --dir"),
        ("--thread=5-2", "bad --thread"),
        ("--error-exitcode=256", "1 to 255"),
        ("--e=off", "ambiguous option '--e=off'; it could be --echo, --echo-to, --engine, --exact"),
        ("-x", "unknown option '-x'"),
        ("--help=me", "--help takes no value"),
    ],
)
def test_a_bad_flag_stops_the_application_from_starting(flag, cause):
    result = run(flag, "echo", "started")
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_bad_variable_does_too():
    result = run("echo", "started", variables={"CUSCRIBE_ON_FULL": "panic"})
    assert (result.returncode, result.stdout) == (2, "")
    assert "bad CUSCRIBE_ON_FULL 'panic': expected wait|drop" in result.stderr


@pytest.mark.parametrize(("words", "cause"), [([], "no application"), (["--dir"], "needs a value")])
def test_something_missing(words, cause):
    result = run(*words)
    assert result.returncode == 2
    assert cause in result.stderr


def test_other_preloads_are_kept_and_ours_is_not_doubled():
    seen = variables_seen("env", f"LD_PRELOAD=libm.so.6 {LIBRARY} libdl.so.2", CUSCRIBE, "run")
    assert seen["LD_PRELOAD"] == f"{LIBRARY.resolve()}:libm.so.6:libdl.so.2"


@pytest.mark.parametrize("folder", ["plain", "with space", "with:colon", "$LIB"])
def test_a_copy_of_the_build_works_anywhere(tmp_path, folder):
    (tmp_path / folder).mkdir()
    for file in CUSCRIBE, LIBRARY:
        shutil.copy(file, folder)
    os.symlink(f"{folder}/cuscribe", "link")
    result = call("./link", "run", "--quiet", "sh", "-c", "cd / && cat /proc/self/maps")
    assert f"{tmp_path}/{folder}/libcuscribe.so" in result.stdout
    assert result.stderr == ""


def test_a_missing_library_is_an_error():
    shutil.copy(CUSCRIBE, ".")
    result = call("./cuscribe", "run", "echo", "started")
    assert (result.returncode, result.stdout) == (2, "")
    assert "cannot find libcuscribe.so" in result.stderr


def test_a_program_built_with_asan_starts_and_still_finds_its_bugs():
    source = "#include <stdlib.h>\nint main(void) { char *p = malloc(1); free(p); return *p; }"
    compile_c(source, "-fsanitize=address", "-w")
    result = run("./app", variables={"ASAN_OPTIONS": "exitcode=9"})
    assert result.returncode == 9
    assert "heap-use-after-free" in result.stderr


def test_a_static_program_is_named_as_the_cause():
    compile_c("int main(void) { return 0; }", "-static")
    assert "the program is statically linked, so it bypasses" in run("./app").stderr


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_a_setuid_program_is_named_as_the_cause():
    shutil.copy("/bin/true", "app")
    os.chown("app", 65534, -1)
    os.chmod("app", 0o4755)
    assert "the program is setuid, so it bypasses" in run("./app").stderr


def test_a_program_without_cuda():
    result = run("sh", "-c", "cat; exit 7", input="typed")
    assert (result.returncode, result.stdout) == (7, "typed")
    assert result.stderr.count("\n") == 1
    assert "no process here created a CUDA context" in result.stderr
    assert "OpenCL" in result.stderr


def test_a_command_that_cannot_start(tmp_path):
    (tmp_path / "text").touch()
    shutil.copy("/bin/true", "app")
    results = [run(command) for command in ("./absent", "./text", "app")]
    assert [result.returncode for result in results] == [127, 126, 127]
    assert results[1].stderr == "cuscribe: cannot run ./text: Permission denied\n"
    assert "write ./app" in results[2].stderr


def test_the_application_inherits_no_descriptor_of_ours():
    listing = ["ls", "/proc/self/fd"]
    assert run(*listing).stdout == call(*listing).stdout


def test_closed_standard_streams_stay_closed():
    probe = "test ! -e /proc/self/fd/0 -a ! -e /proc/self/fd/2"
    assert call("sh", "-c", f'"$0" run {probe} <&- 2>&-', CUSCRIBE).returncode == 0


def test_a_stderr_that_nobody_reads_does_not_change_the_status():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([CUSCRIBE, "run", "sh", "-c", "exit 5"], stderr=writer)
    os.close(writer)
    assert result.returncode == 5


def test_the_log_of_a_killed_application_is_waited_for():
    with open("stderr", "w+") as stderr:
        result = subprocess.run(
            [CUSCRIBE, "run", REPORTER, "1440000", "0", "killed"], stderr=stderr
        )
        stderr.seek(0)
        line = stderr.read()
    assert result.returncode == -signal.SIGKILL
    assert line == "cuscribe: 1,440,000 lines, none lost. Next: cuscribe show /logs/app.log.gz\n"


def test_many_processes_get_one_closing_line():
    result = run("sh", "-c", 'for i in $(seq 40); do "$0" 10 0 exit & done; wait', REPORTER)
    next_command = "cuscribe show --run=newest /logs/"
    assert result.stderr == f"cuscribe: 400 lines, none lost, in 40 logs. Next: {next_command}\n"


def test_a_daemon_is_not_waited_for_and_reports_for_itself():
    command = [CUSCRIBE, "run", REPORTER, "3", "0", "daemon"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.wait(TIMEOUT) == 0
        assert b"1 process is still being recorded" in process.stderr.readline()
        process.stdin.close()
        assert b"3 lines, none lost" in process.stderr.read()


def test_a_recorder_that_dies_is_noticed():
    result = run("--quiet", "--error-exitcode=3", REPORTER, 5, 0, "vanish")
    assert result.returncode == 3
    assert "1 log left UNFINISHED by a recorder that died" in result.stderr


@pytest.mark.parametrize("variables", [{}, {"CUSCRIBE_REPORT_TO": "cuscribe-on-another-node"}])
def test_with_nobody_listening_the_recorder_prints_the_line(variables):
    result = call(REPORTER, 1, 0, "exit", variables=variables)
    assert result.stderr == "cuscribe: 1 line, none lost. Next: cuscribe show /logs/app.log.gz\n"


def test_quiet_hides_all_but_losses():
    assert run("--quiet", REPORTER, 5, 0, "exit").stderr == ""
    assert "5 lines, 2 LOST" in run("--quiet", REPORTER, 5, 2, "exit").stderr


@pytest.mark.parametrize(
    ("flags", "lost", "own_status", "status"),
    [
        ([], 1, 0, 0),
        (["--error-exitcode=9"], 0, 0, 0),
        (["--error-exitcode=9"], 1, 0, 9),
        (["--error-exitcode=9"], 1, 4, 4),
    ],
)
def test_error_exitcode(flags, lost, own_status, status):
    script = f'"$0" 5 {lost} exit; exit {own_status}'
    assert run(*flags, "sh", "-c", script, REPORTER).returncode == status


AS_ANOTHER_USER = ["setpriv", "--reuid=12345", "--regid=12345", "--clear-groups"]
BEHIND_A_PRIVATE_TMPDIR = [
    "unshare",
    "-rm",
    "sh",
    "-c",
    'mount -t tmpfs none "$TMPDIR" && "$@"',
    "-",
]


@pytest.fixture
def open_folder():
    """A folder with a short path, and the reporter in it, that any user can reach."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        shutil.copy(REPORTER, folder)
        os.mkdir(f"{folder}/tmp", 0o755)
        yield folder


def run_reporter_under(wrapper, folder):
    variables = {"TMPDIR": f"{folder}/tmp"}
    if not shutil.which(wrapper[0]) or call(*wrapper, "true", variables=variables).returncode:
        pytest.skip(f"`{' '.join(wrapper)}` is not allowed here")
    command = [*wrapper, f"{folder}/reporter", 5, 2, "exit"]
    return run("--error-exitcode=9", *command, variables=variables)


@pytest.mark.parametrize(
    "wrapper",
    [
        ["unshare", "-U"],
        ["unshare", "-rn"],
        BEHIND_A_PRIVATE_TMPDIR,
        AS_ANOTHER_USER,
        ["unshare", "-n", *AS_ANOTHER_USER],
        [*AS_ANOTHER_USER, "unshare", "-rn"],
    ],
    ids=" ".join,
)
def test_a_loss_counts_in_another_namespace_or_as_another_user(open_folder, wrapper):
    result = run_reporter_under(wrapper, open_folder)
    assert result.returncode == 9
    assert result.stderr.count("5 lines, 2 LOST") == 1
    assert os.listdir(f"{open_folder}/tmp") == []


def test_another_user_without_the_secret_is_not_heard(open_folder):
    forget = 'CUSCRIBE_REPORT_TO="0:${CUSCRIBE_REPORT_TO#*:}" exec "$@"'
    result = run_reporter_under([*AS_ANOTHER_USER, "sh", "-c", forget, "-"], open_folder)
    assert result.returncode == 0
    assert "no process here created a CUDA context" in result.stderr
