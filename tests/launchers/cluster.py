"""A cluster on this machine: namespaces whose only network is loopback, and real launchers."""

import os
import shutil
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest

from support.runs import BUILD, ROOT

TOOLS = ROOT / "build/launchers"

# With no address but 127.0.0.1, glibc's AI_ADDRCONFIG resolves nothing, and Slurm asks with that.
SETUP = """ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname near &&
echo 127.0.0.1 near far localhost >"$HOME/hosts" && mount --bind "$HOME/hosts" /etc/hosts"""

# An rsh for a node that is this machine. As a real one, it passes on no variables.
REMOTE_SHELL = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
shift
exec env -i PATH="$PATH" TMPDIR="$TMPDIR" sh -c "$*"
"""

SLURM_CONF = """
ClusterName=test
SlurmctldHost=near(127.0.0.1)
AuthType=auth/none
CredType=cred/none
SlurmUser=root
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/controller.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
NodeName=near NodeAddr=127.0.0.1 Port=7001 CPUs=4
NodeName=far NodeAddr=127.0.0.1 Port=7002 CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""


def installed(name, path, otherwise=None):
    """A program that `scripts/test launchers` installs, or else `otherwise` from PATH. Or skips."""
    if (TOOLS / name / path).exists():
        return TOOLS / name / path
    if otherwise and (found := shutil.which(otherwise)):
        return Path(found)
    if (failure := TOOLS / f"{name}.failed").exists():
        reason = " ".join(failure.read_text(errors="replace").split())[-300:]
        pytest.skip(f"{name} could not be installed: {reason}")
    how = "WITH_TORCH=1 " * (name == "torch") + "scripts/test launchers"
    pytest.skip(f"{name} is not installed; `{how}` installs it")


class Cluster:
    """Launchers listen on every address, hence the network namespace. The pid namespace ends every
    daemon and rank at close()."""

    def __init__(self, folder):
        self.folder = folder
        self.daemons = []
        self.variables = {
            "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LD_LIBRARY_PATH": str(BUILD / "standin"),
            "OMPI_MCA_oob_tcp_if_include": "lo",  # Open MPI 4 uses loopback only if told to.
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        self.remote_shell = folder / "rsh"
        self.remote_shell.write_text(REMOTE_SHELL)
        self.remote_shell.chmod(0o755)
        if not shutil.which("unshare") or not shutil.which("nsenter"):
            pytest.skip("unshare and nsenter, of util-linux, are not installed")
        user = ["--user", "--map-root-user"] if os.geteuid() else []
        spaces = [*user, "--net", "--uts", "--mount", "--propagation=private"]
        spaces += ["--pid", "--mount-proc", "--fork", "--kill-child"]
        self.holder = subprocess.Popen(
            ["unshare", *spaces, "sh", "-c", f"{SETUP} && echo ready && read -r _"],
            env=self.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (answer := self.holder.stdout.readline()) != "ready\n":
            self.close()
            pytest.skip(f"no private network can be made here: {answer.strip()}")
        self.enter = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts", "--mount"]
        self.enter += [f"--pid=/proc/{self.holder.pid}/ns/pid_for_children"]
        self.enter += ["--user", "--preserve-credentials"] if user else []

    def close(self):
        self.holder.stdin.close()
        for process in (*self.daemons, self.holder):
            process.wait(60)
        self.holder.stdout.close()

    def inside(self, command):
        return [*self.enter, "env", f"--chdir={Path.cwd()}", *map(str, command)]

    def call(self, *command, status=0):
        result = subprocess.run(
            self.inside(command),
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=180,
        )
        assert status is None or result.returncode == status, result.stdout
        return result.stdout

    def start_slurm(self):
        """Starts a controller and two nodes, and puts Slurm's commands on PATH."""
        if self.daemons:
            return
        usr = installed("slurm", "usr/bin/srun").parents[1]
        if os.geteuid():
            pytest.skip("Slurm's daemons need root")
        libraries = usr / "lib" / sysconfig.get_config_var("MULTIARCH")
        plugins = libraries / "slurm-wlm"
        conf = self.folder / "slurm.conf"
        conf.write_text(SLURM_CONF.format(plugins=plugins, folder=self.folder))
        self.variables["SLURM_CONF"] = str(conf)
        self.variables["PATH"] = f"{usr}/bin:{self.variables['PATH']}"
        self.variables["LD_LIBRARY_PATH"] += f":{libraries}:{plugins}"
        # Some releases add -wlm to these names.
        controller, node, step = (
            min(usr.glob(f"sbin/{name}*")) for name in ("slurmctld", "slurmd", "slurmstepd")
        )
        said = self.folder / "slurm.out"
        nodes = [[node, "-N", name, "-d", step] for name in ("near", "far")]
        with said.open("a") as out:
            for command in [[controller], *nodes]:
                words = self.inside([*command, "-D"])
                self.daemons += [
                    subprocess.Popen(words, env=self.variables, stdout=out, stderr=out)
                ]
        deadline = time.monotonic() + 60
        while self.call("sinfo", "--noheader", "--format=%D %t", status=None) != "2 idle\n":
            is_alive = all(daemon.poll() is None for daemon in self.daemons)
            assert is_alive and time.monotonic() < deadline, said.read_text()
            time.sleep(0.2)

    def slurm(self, ranks):
        self.start_slurm()
        # A lone task may be mpirun, which knows its own node by the host's name.
        return ["srun", "--nodes=2" if ranks > 1 else "--nodelist=near", f"--ntasks={ranks}"]

    def slurm_with_pmi(self, ranks):
        return [*self.slurm(ranks), "--mpi=pmi2"]

    def open_mpi(self, ranks):
        mpirun = installed("openmpi", "bin/mpirun", "mpirun.openmpi")
        return [mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", ranks]

    def hydra(self, ranks, nodes):
        remote = ["-launcher", "rsh", "-launcher-exec", self.remote_shell]
        places = [*remote, "-hosts", "127.0.0.3,127.0.0.4", "-ppn", 1]
        local = ["-launcher", "fork", "-hosts", "localhost"]
        return [*(places if nodes == 2 else local), "-localhost", "127.0.0.1", "-n", ranks]

    def mpich(self, ranks, nodes=1):
        return [installed("mpich", "bin/mpiexec", "mpiexec.mpich"), *self.hydra(ranks, nodes)]

    def mpich_on_two_nodes(self, ranks):
        return self.mpich(ranks, 2)

    def intel_mpi(self, ranks, nodes=1):
        mpiexec = installed("intel", "bin/mpiexec.hydra")
        return ["env", f"I_MPI_ROOT={mpiexec.parents[1]}", mpiexec, *self.hydra(ranks, nodes)]

    def intel_mpi_on_two_nodes(self, ranks):
        return self.intel_mpi(ranks, 2)

    def torchrun(self, ranks):
        torchrun = installed("torch", "bin/torchrun", "torchrun")
        return [torchrun, "--standalone", f"--nproc-per-node={ranks}", "--no-python"]
