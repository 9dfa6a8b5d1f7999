"""Runs a generated program on stock and under cuscribe, and lists what is wrong."""

import os
import re
import signal
import time

from planted.generator import MOVES
from support.runs import SANITIZER_REPORT, Runner, scene

GATE_PASSED = "host: gate passed 1\n"
DOOMED_BYTES = 2 << 20  # MAPPING in interpreter.c. Innocent copies and memsets are smaller.
MOST_SHOWN = 6
WILD_PAGE = "0x100000"  # WILD_ADDRESS in kernels.cu.
FIRST_ORDERS, ORDERS_BYTES = 8, 32  # The layout of `pinned` in interpreter.c.


def outcome(program, run):
    """The status, the host's lines, and those of the kernels that a wait has surely flushed."""
    printed = re.findall(r"line (\d+) block (\d+)\n", run.stdout)
    settled = sorted(each for each in printed if int(each[0]) not in program.unsettled)
    return run.process.returncode, re.findall(r"host: (.*)\n", run.stdout), settled


def kill_when_stuck(run):
    run.wait_for(lambda: GATE_PASSED in run.stdout, "the hang began")
    pid = run.process.pid
    if run.door != "stock":
        deadline = time.monotonic() + 8
        while not (now := scene(run))["culprit"] and time.monotonic() < deadline:
            time.sleep(0.1)
        pid = now["pid"]
    os.kill(pid, signal.SIGKILL)


def is_named(program, suspect):
    """Whether `last` means the culprit's kernel. It adds template arguments to tell twins apart."""
    kernel, _, arguments = (suspect["kernel"] or "").partition("<")
    own_arguments = "int>" if "IiE" in program.symbol else "float>"
    return kernel == program.culprit[0] and arguments in ("", own_arguments)


def is_culprit(program, suspect):
    if program.fault in MOVES:
        return (suspect["op"], suspect["bytes"]) == (program.fault, DOOMED_BYTES)
    if program.replayed and suspect["nodes"]:
        kernel = (suspect["kernel"] or "").partition("<")[0]
        return any(
            kernel == name and suspect["launch"] in (n, None) for name, n in program.replayed
        )
    return is_named(program, suspect) and suspect["launch"] == program.culprit[1]


def names_another(program, verdict):
    if program.fault in MOVES:
        return not is_culprit(program, verdict)
    numbers = [program.culprit[1]] if verdict["certain"] else [program.culprit[1], None]
    return not is_named(program, verdict) or verdict["launch"] not in numbers


def tag(suspect):
    replay = " (replay)" if suspect.get("nodes") else ""
    return f"{suspect['kernel'] or suspect['op']}#{suspect['launch']}{replay}"


def wrongs_of_arguments(program, suspect):
    """Each launch is given the orders of its own line, which lie in registered memory."""
    nodes = [each for each in suspect.get("kernels", ()) if each["launch"] == program.culprit[1]]
    launch = next((each for each in nodes if is_named(program, each)), suspect)
    offset = FIRST_ORDERS + ORDERS_BYTES * program.culprit_line
    given = [
        (each["type"], each["points_to"], each["memory"] and each["memory"]["offset"])
        for each in launch["arguments"]
    ]
    if given != [("orders const*", "registered", offset)]:
        yield f"wrong arguments: {given}, not offset {offset}"


def wrongs_of_address(program, address, is_expected):
    if not address:
        if is_expected and program.fault in ("load", "store", "misalign"):
            yield "no address"
    elif program.fault in ("load", "store"):
        access = "read" if program.fault == "load" else "write"
        if (address["value"], address["access"]) != (WILD_PAGE, access):
            yield f"wrong address: {address}"
    elif program.fault == "misalign":
        if not address["exact"] or (address["memory"] or {}).get("offset") != 1:
            yield f"wrong address: {address}"
    elif program.fault not in MOVES:
        yield f"an address where none faulted: {address}"


def wrongs_of_verdict(program, verdict, blame, has_addresses):
    if not verdict:
        yield "no culprit"
        return
    suspects = verdict["suspects"]
    listed = f"{len(suspects)} suspects: {' '.join(map(tag, suspects[:MOST_SHOWN]))}"
    if verdict["kind"] != program.kind:
        yield f"wrong kind: {verdict['kind']}"
    if not any(is_culprit(program, suspect) for suspect in suspects):
        yield f"culprit not suspected: {listed}"
    names_one = verdict["certain"] or verdict["kernel"] or verdict["op"]
    if names_one and names_another(program, verdict):
        yield f"{'certain of' if verdict['certain'] else 'names'} an innocent: {tag(verdict)}"
    if blame and program.is_simple and not verdict["certain"]:
        yield f"not certain: {listed}"
    likely = verdict["likely"]
    if likely and (not program.culprit or names_another(program, {**likely, "certain": False})):
        yield f"an innocent is likely: {likely}"
    yield from wrongs_of_address(program, verdict["address"], has_addresses)
    if program.culprit:
        for suspect in filter(lambda each: is_culprit(program, each), suspects):
            yield from wrongs_of_arguments(program, suspect)


class Judge:
    """`command` runs a script whose path takes the place of None. `has_addresses` says that the
    driver tells where a fault was. `settings` are those of a Run."""

    def __init__(self, folder, command, *, has_addresses=False, **settings):
        self.has_addresses = has_addresses
        self.folder = folder
        self.command = command
        self.settings = settings

    def wrongs(self, program, *option_sets):
        """Runs it on stock once, and under cuscribe with each set of options."""
        script = self.folder / f"seed-{program.seed}"
        script.write_text("".join(f"{line}\n" for line in program.lines))
        runner = Runner(self.folder, limit=40, ring_size="1M", **self.settings)

        def run(**options):
            started = runner.start(*(word or script for word in self.command), **options)
            if program.kind == "hang" and "core_after" not in options:
                kill_when_stuck(started)
            return started.wait(None)

        found, side = [], "stock"
        try:
            stock = outcome(program, run(door="stock"))
            if stock[0] != program.status or stock[1][:1] != ["gate passed 1"]:
                return [f"stock: not as planned: status {stock[0]}, {stock[1]}"]
            for options in option_sets:
                side = " ".join(f"--{name}" for name in options) or "no flag"
                wrongs = self.wrongs_of_run(program, stock, run(**options), options)
                found += [f"{side}: {wrong}" for wrong in wrongs]
        except (AssertionError, KeyError, OSError, ValueError) as error:
            found.append(f"{side}: did not end well: {error!r}")
        finally:
            runner.stop()
        return found

    def wrongs_of_run(self, program, stock, run, options):
        status, said, printed = outcome(program, run)
        if "core_after" in options:  # It ends the program, in the driver's way.
            if not list(run.log_folder.glob("*.core")):
                yield "no core dump"
        elif (status, said) != stock[:2]:
            yield f"ends differently: {status} {said}, on stock {stock[0]} {stock[1]}"
        if printed != stock[2]:
            yield f"prints differently: {len(printed)} lines, on stock {len(stock[2])}"
        if SANITIZER_REPORT.search(run.stderr):
            yield f"sanitizer report: {run.stderr[:2000]}"
        verdict = scene(run)["culprit"]
        yield from wrongs_of_verdict(program, verdict, "blame" in options, self.has_addresses)


def describe(program, wrongs, with_script=True):
    script = ["script: " + "; ".join(program.lines)] * with_script
    return "\n    ".join([str(program), *wrongs, *script])
