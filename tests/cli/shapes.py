"""Logs in which one thing comes very often, and never twice the same. Each shape gives commands for
write_log, since Writer's escaping would take minutes."""

import shutil
import subprocess

from support.runs import BUILD

ERROR = "note error 9 code 700 name CUDA_ERROR_ILLEGAL_ADDRESS"
SHAPE = "grid 1,1,1 block 32,1,1 device 0"


def line(launch, text, site="-", time=1):
    return f"line {time} {launch} 0,0,0 0,0,0 {site} 1 {text}"


def inflight(launch, why="error", stream=2):
    return f"note inflight 9 id {launch} {SHAPE} stream {stream} why {why}"


def left_out(listed, why="error"):
    return f"note left-out 9 why {why} listed {listed} queued 0 unlisted 0"


def frame(number, caller=0):
    outer = f" caller {caller}" if caller else ""
    return f"note frame 1 frame {number}{outer} function f{number} file app.py line {number}"


def arguments_of(launch, count):
    yield f"note arguments 9 id {launch} listed {count}"
    for index in range(count):
        base = hex(0x7F0000000000 + (index << 21))
        yield (
            f"note argument 9 id {launch} index {index} type float* bytes 8 value {base} "
            f"memory device base {base} size 4096 state live"
        )


def crash(launch, stack):
    return [ERROR, inflight(launch), f"note caller 9 id {launch} frame {stack}", left_out(1)]


def stacks(count):
    """Of refused launches. The launch that faults has a stack from the middle."""
    yield frame(1)
    for n in range(2, count + 2):
        yield frame(n, 1)
        yield f"note launch-failed 1 id refused#{n} {SHAPE} code 1 error CUDA_ERROR_INVALID_VALUE"
        yield f"note caller 1 id refused#{n} frame {n}"
    yield from crash("k#1", count // 2)


def printers(count):
    """Launches that print, each with a stack and a range of its own."""
    for n in range(1, count + 1):
        yield frame(n)
        yield f"note launch 1 id k#{n} {SHAPE} stream 2 engine ring frame {n} ranges step{n}"
        yield line(f"k#{n}", "x=nan" if n == count else "x=1")
        yield f"note end 1 id k#{n} calls 1 slots 1 window {n} stock_fifo 1048576"


def depth(count):
    yield from (frame(n, n - 1) for n in range(1, count + 1))
    yield from crash("k#1", count)


def kernels(count):
    for n in range(count):
        yield f"note launch 1 id kernel{n}#1 {SHAPE} stream 2 engine ring"
        yield line(f"kernel{n}#1", f"kernel{n}", time=n)
        yield f"note end 1 id kernel{n}#1"


def sites(count):
    return (line("k#1", "x", f"a.cu:{n}") for n in range(count))


def nodes(count):
    """Graph nodes, each in a stream of its own, of which the last is interrupted."""
    for n in range(1, count + 1):
        yield f"note launch 1 id k#{n} {SHAPE} stream {2 * n} engine ring origin graph"
        yield line(f"k#{n}", "x")
    yield inflight(f"k#{count}", "exit", 2 * count) + " prints 1 nodes 1"
    yield from (f"note end 9 id k#{n}" for n in range(1, count + 1))


def suspects(count):
    """Each with a kernel and a stream of its own."""
    yield ERROR
    yield from (inflight(f"kernel{n}#1", stream=2 * n) for n in range(count))
    yield left_out(count)


def queues(count):
    """Launches of one kernel, 2,000 in each stream."""
    yield ERROR
    yield from (inflight(f"k#{n + 1}", stream=n // 2000 * 2) for n in range(count))
    yield left_out(count)


def arguments(count):
    yield ERROR
    for n in range(1, count // 100 + 1):
        yield inflight(f"k#{n}")
        yield from arguments_of(f"k#{n}", 100)
    yield left_out(count // 100)


def waits(count):
    """A slow job under --blame, which faults in the end."""
    for n in range(1, count + 1):
        yield inflight(f"slow{n}#1", "waiting")
        yield f"note caller 9 id slow{n}#1 ranges step{n}"
        yield f"note before 9 id early#{n} of slow{n}#1 ahead 1"
        yield left_out(1, "waiting")
        yield "note resumed 9"
    yield from [ERROR, inflight("k#1"), "note before 9 id early#1 of k#1 ahead 1", left_out(1)]


def errors(count):
    for n in range(count):
        yield f"{ERROR} context {n}"
        yield inflight(f"kernel{n}#1")
        yield left_out(1)


def asserts(count):
    for n in range(count):
        yield line(f"k#{n + 1}", "x")
        yield f"note assert 2 id k#{n + 1} block 0,0,0 thread 0,0,0 file a.cu line {n} text x{n}"


def busy_rank(count):
    """What one rank of a training job leaves: refusals, launches that print, and a fault."""
    yield from (frame(n, n - 1) for n in range(1, 41))
    for n in range(1, 65):
        yield f"note launch-failed 1 id refused#{n} {SHAPE} code 1 error CUDA_ERROR_INVALID_VALUE"
        yield line(f"kernel{n}#1", "x")
    yield ERROR
    for n in range(1, count + 1):
        yield inflight(f"k#{n}")
        yield f"note caller 9 id k#{n} frame 40"
        yield from arguments_of(f"k#{n}", 8)
    yield left_out(count)


def write(folder, shape, count):
    """Returns the log's path."""
    command = [BUILD / "cli/write_log", folder, shape.__name__, "0"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as writer:
        writer.stdin.write("note cuscribe 0 format 1\nflush\n")
        writer.stdin.writelines(f"{each}\n" for each in shape(count))
        return writer.communicate("flush\nclose 9 how exit\n")[0].splitlines()[-1]


def write_ranks(folder, count):
    first = write(folder, busy_rank, 32)
    for number in range(1, count):
        shutil.copy(first, f"{folder}/copy{number}.log.gz")
    return folder
