"""Calls gpuferry daemons, which measure how fast data moves between a host and its GPUs.

with gpuferry.connect("ssh://me@gpu1") as host:
    host.check().verdict
    host.run("transfer", sizes="1KiB..1GiB").to_pandas()
gpuferry.fleet("hosts.txt").check().save("today")
gpuferry.load("today").plot()
gpuferry.compare("yesterday", "today")
gpuferry.diagnose(["python", "train.py"])
gpuferry.staged.copy(on_gpu, on_host)
"""

from . import staged
from ._analysis import Report, compare, diagnose, recipes, report
from ._errors import (
    AccessError,
    BusyError,
    ConnectError,
    CopyError,
    Error,
    FleetInterrupt,
    InputError,
    RunError,
)
from ._fleet import Fleet, fleet
from ._host import Health, Host, connect
from ._live_run import LiveRun
from ._result import Result
from ._run import Run
from ._runs import Runs, load
from ._setup import setup
from ._table import Table, Traffic

__version__ = "0.3.0"
__all__ = [
    "AccessError",
    "BusyError",
    "ConnectError",
    "CopyError",
    "Error",
    "Fleet",
    "FleetInterrupt",
    "Health",
    "Host",
    "InputError",
    "LiveRun",
    "Report",
    "Result",
    "Run",
    "RunError",
    "Runs",
    "Table",
    "Traffic",
    "compare",
    "connect",
    "diagnose",
    "fleet",
    "load",
    "recipes",
    "report",
    "setup",
    "staged",
]

# So that tracebacks use the public names.
for _kind in (Error, *Error.__subclasses__(), FleetInterrupt):
    _kind.__module__ = __name__
