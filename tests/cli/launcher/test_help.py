"""Help, the manual page, the completions and docs/recording.md all name the same flags."""

import os
import re
import select
import shlex
import shutil
import subprocess

import pytest

from cli.launcher.front import CUSCRIBE, ROOT, TIMEOUT, call


def output(*arguments):
    result = call(CUSCRIBE, *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def verbs():
    return re.findall(r"^  ([a-z]+) ", output("--help"), re.M)


def flags_of(verb):
    options = output(verb, "--help").partition("\nOptions:")[2].partition("\nExamples:")[0]
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", options, re.M))


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def bash_offers(*words):
    script = f"""source <("$0" --bash-completion)
        COMP_WORDS=(cuscribe {shlex.join(words)}) COMP_CWORD={len(words)}
        _cuscribe; printf '%s\\n' "${{COMPREPLY[@]}}" """
    result = call("bash", "-c", script, CUSCRIBE)
    assert result.stderr == ""
    return set(result.stdout.split())


def zsh_shows(line):
    """What appears when the line and a tab are typed into a real zsh."""
    need("zsh")
    with open("_cuscribe", "w") as file:
        file.write(output("--zsh-completion"))
    setup = "fpath=($PWD $fpath); autoload compinit; compinit -uD; LISTMAX=999"
    with open(".zshrc", "w") as file:
        file.write(f"{setup}; PS1=ready:; leave() {{ exit }}; zle -N leave; bindkey '^X' leave\n")
    master, slave = os.openpty()
    variables = {"ZDOTDIR": os.getcwd(), "TERM": "xterm", "PATH": os.environ["PATH"], "LINES": "99"}
    streams = {"stdin": slave, "stdout": slave, "stderr": slave}
    with subprocess.Popen(["zsh", "-di"], env=variables, start_new_session=True, **streams) as zsh:
        os.close(slave)
        shown = b""
        try:
            while select.select([master], [], [], TIMEOUT)[0]:
                was_ready = b"ready:" in shown
                shown += os.read(master, 65536)
                if b"ready:" in shown and not was_ready:
                    os.write(master, line.encode() + b"\t\x18")
        except OSError:  # The shell has left.
            pass
        zsh.kill()
    os.close(master)
    return shown.decode()


def test_version():
    assert re.fullmatch(r"cuscribe \d+\.\d+\.\d+\n", output("--version"))


def test_every_verb_has_examples_that_use_its_own_flags():
    assert "run" in verbs()
    for verb in verbs():
        examples = output("help", verb).partition("\nExamples:")[2]
        uses = re.findall(rf"cuscribe {verb}\b([^|\n]*)", examples)
        assert uses
        assert set(re.findall(r" (--[\w-]+)", " ".join(uses))) <= flags_of(verb)


def manual():
    need("mandoc")
    return re.sub(".\b", "", call("mandoc", "-Tascii", input=output("--manual")).stdout)


def section_of_manual(title):
    return re.search(rf"^{title}\n(.*?)^\S", manual(), re.M | re.S)[1]


def described(text):
    return re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", re.sub(r"(?<=\S)\n {7}(?=\S)", " ", text), re.M)


def test_the_manual_is_clean_and_has_the_version():
    need("mandoc")
    assert call("mandoc", "-Tlint", "-Wwarning", input=output("--manual")).stdout == ""
    assert manual().splitlines()[-1].startswith(output("--version").strip())


def test_the_manual_describes_each_flag_of_a_verb_once():
    own = dict(re.findall(r"^   cuscribe (\w+)\n(.*?)^ +Examples:", manual(), re.M | re.S))
    assert list(own) == verbs()
    groups = re.split(
        r"^   For (\w+(?:,\s+\w+)*)$", section_of_manual("SHARED OPTIONS"), flags=re.M
    )
    shared = [
        (re.findall(r"\w+", who), described(text)) for who, text in zip(groups[1::2], groups[2::2])
    ]
    for verb, section in own.items():
        borrowed = [flag for who, flags in shared if verb in who for flag in flags]
        assert sorted(described(section) + borrowed) == sorted(flags_of(verb))
        named = re.findall(r"--[\w-]+", section.partition("Shared options:")[2])
        assert sorted(named) == sorted(borrowed)
    # The --kernel of `run` is another option: it decides what is kept.
    assert manual().count("-k, --kernel") == 2


def test_the_manual_has_the_exit_statuses():
    statuses = re.findall(r"^ {7}(\d+)  ", section_of_manual("EXIT STATUS"), re.M)
    assert statuses == ["0", "1", "2", "126", "127"]


def test_the_options_page_has_every_flag_with_its_variable():
    page = (ROOT / "docs/recording.md").read_text()
    rows = dict(re.findall(r"^\| `(--[\w-]+)[^`]*` \| `?(\w*)", page, re.M))
    assert set(rows) == flags_of("run") - {"--help"}
    variables = re.findall(r"Variable:\s+(\w+)", output("run", "--help"))
    assert [variable for variable in rows.values() if variable] == variables


def test_bash_completes_verbs_and_flags():
    assert bash_offers("") >= {*verbs(), "--version"}
    for verb in verbs():
        assert bash_offers(verb, "--") == flags_of(verb)


def test_bash_completes_values_and_then_the_command():
    os.mkdir("folder")
    open("file", "w").close()
    assert bash_offers("run", "--engine", "") == {"auto", "fifo"}
    assert bash_offers("run", "--engine", "=") == {"auto", "fifo"}
    assert bash_offers("run", "--sync", "=", "of") == {"off"}
    assert bash_offers("run", "--dir", "f") == {"folder"}
    assert bash_offers("run", "--echo", "=", "off", "--quiet", "printen") == {"printenv"}
    assert bash_offers("run", "cat", "f") == {"file", "folder"}
    assert bash_offers("run", "cat", "--ec") == set()


def test_zsh_completes_flags():
    for verb in verbs():
        assert set(re.findall(r"--\w[\w-]*", zsh_shows(f"cuscribe {verb} --"))) >= flags_of(verb)


@pytest.mark.parametrize(
    ("line", "offer"),
    [
        ("cuscribe ru", "cuscribe run"),
        ("cuscribe run --echo=t", "agged"),
        ("cuscribe run --quiet printen", "printenv"),
    ],
)
def test_zsh_completes_verbs_values_and_the_command(line, offer):
    assert offer in re.sub(r".\x08|\x1b\[[\d?;]*\w", "", zsh_shows(line))
