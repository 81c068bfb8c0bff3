"""Real munge and Slurm daemons, from a folder and on ports of their own, with our script as the
epilog and the health check. Each node has a simulated daemon."""

import os
import shutil
import socket

import pytest
from programs import BIN, ROOT, free_port, run, wait_for

SCRIPT = ROOT / "deploy/slurm/epilog.sh"
PATH = "/usr/sbin:/usr/bin:/bin"

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/slurmctld
SlurmctldPidFile={home}/slurmctld.pid
SlurmdSpoolDir={home}/%n.spool
SlurmdPidFile={home}/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
GresTypes=gpu
Epilog={home}/epilog
HealthCheckProgram={home}/epilog
HealthCheckInterval={interval}
PartitionName=main Nodes=ALL Default=YES
PartitionName=hidden Nodes=ALL Hidden=YES
"""
# The nodes share a file system, so each is told where its own settings are.
EPILOG = """#!/bin/sh
export GPUFERRY_SLURM_SETTINGS={home}/$SLURMD_NODENAME.env
exec {script}
"""


class SlurmCluster:
    def __init__(self, home, daemon, background, *simulations, interval=0):
        if os.geteuid() != 0:
            pytest.skip("slurmd needs root")
        # Their packages start services, so scripts/test.sh does not install them.
        if not all(shutil.which(x, path=PATH) for x in ("munged", "slurmctld", "slurmd", "sinfo")):
            pytest.skip("this needs the packages munge, slurm-client, slurmctld and slurmd")
        self.home = home
        home.chmod(0o755)
        self.write_script("epilog", EPILOG.format(home=home, script=SCRIPT))
        (home / "bin").mkdir()
        self.write_script("bin/logger", f'#!/bin/sh\necho "$*" >>{home}/syslog\n')
        self.nodes = [
            SlurmNode(home, f"node{number}", daemon(simulate))
            for number, simulate in enumerate(simulations)
        ]
        self._configure(interval)
        self._start(background)

    def write_script(self, name, text):
        (self.home / name).write_text(text)
        (self.home / name).chmod(0o755)

    def _configure(self, interval):
        host = socket.gethostname().partition(".")[0]
        # Slurm can listen on every address, or on that of the host's name.
        address = socket.gethostbyname(socket.gethostname())
        facts = {"home": self.home, "host": host, "address": address, "interval": interval}
        alike = f"NodeHostname={host} NodeAddr={address} CPUs=2 Gres=gpu:2"
        lines = [f"NodeName={node.name} Port={free_port()} {alike}" for node in self.nodes]
        lines.append(SLURM_CONF.format(port=free_port(), **facts))
        (self.home / "slurm.conf").write_text("\n".join(lines))
        (self.home / "gres.conf").write_text("Name=gpu File=/dev/null,/dev/zero\n")
        os.environ.update(SLURM_CONF=f"{self.home}/slurm.conf", PATH=f"{os.environ['PATH']}:{PATH}")

    def _start(self, background):
        run("mungekey", "--create", f"--keyfile={self.home}/munge.key")
        files = [f"--{x}-file={self.home}/munge.{x}" for x in ("key", "pid", "seed")]
        background("munged", "--foreground", f"--socket={self.home}/munge.socket", *files)
        wait_for((self.home / "munge.socket").exists)
        background("slurmctld", "-D")
        wait_for(lambda: run("scontrol", "ping", status=None).stdout.strip().endswith("UP"))
        for node in self.nodes:
            background("slurmd", "-D", "-N", node.name)
        wait_for(lambda: all(node.field("StateComplete") == "idle" for node in self.nodes))


class SlurmNode:
    def __init__(self, home, name, server):
        self.home, self.name = home, name
        self.use(server)

    def use(self, server):
        self.server = server
        (self.home / f"{self.name}.env").write_text(f"""
            PATH={self.home}/bin:{BIN}:{PATH}
            SLURM_CONF={self.home}/slurm.conf
            SETTLED_FILE={self.home}/{self.name}.settled
            GPUFERRY_SERVER={server.address}
            CHECK_SECONDS=50
            SLURM_SECONDS=50
        """)

    def field(self, name):
        options = ["--noheader", "--partition=main", f"--nodes={self.name}", f"--Format={name}:"]
        return run("sinfo", *options).stdout.strip()

    def is_drained(self):
        return "drain" in self.field("StateComplete")

    def submit(self, script="true", prefix=()):
        options = ["--parsable", "--gres=gpu:1", f"--nodelist={self.name}", "--output=/dev/null"]
        return run(*prefix, "sbatch", *options, f"--wrap={script}").stdout.strip()

    def health_check(self):
        """As slurmd runs it, but the caller knows when it has ended."""
        run(self.home / "epilog", env={"SLURMD_NODENAME": self.name})


def job_state(job):
    """Empty once the job and its epilog have ended."""
    return run(
        "squeue", "--noheader", "--format=%T", f"--jobs={job}", "--states=PD,R,CG"
    ).stdout.strip()
