"""What the linker would not notice: an include against the graph, or one name for two types."""

import re
import shutil
import sys
from collections import defaultdict

import pytest
from programs import ROOT, run

CHECK = [sys.executable, ROOT / "scripts/check_includes.py"]


def test_every_include_follows_the_declared_graph():
    run(*CHECK)


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("kernels/copy.cu", '#include "server/gpu/gpu.h"', "kernels may not"),
        ("client/commands/root.cc", "#include <server/gpu/gpu.h>", "client/commands may not"),
        ("lib/base/text.cc", '#include "../model/run.h"', "lib/base may not"),
        ("server/daemon/main.cc", '#include "server/gpu/cuda/cuda_gpu.h"', "daemon may not"),
        ("server/daemon/main.cc", "#include <cuda_runtime.h>", "daemon may not"),
        ("server/experiments/file/file.cc", '#include "../check/verdict.h"', "file may not"),
        ("server/extra/new.cc", "", "not in scripts/includes.toml"),
        ("scripts/includes.toml", None, "CycleError"),
    ],
)
def test_a_wrong_way_include_is_named(home, file, line, complaint):
    for folder in ("client", "kernels", "lib", "preload", "scripts", "server"):
        shutil.copytree(ROOT / folder, home / folder)
    path = home / file
    path.parent.mkdir(exist_ok=True)
    path.touch()
    cyclic = path.read_text().replace('"lib/base" = []', '"lib/base" = ["lib/model"]')
    path.write_text(cyclic if line is None else f"{line}\n{path.read_text()}")
    assert complaint in run(*CHECK, home, status=1).stderr


def test_no_two_headers_define_a_type_of_the_same_name():
    # The linker would silently give both the inline functions of one.
    homes = defaultdict(list)
    for folder in ("client", "kernels", "lib", "server", "tests"):
        for path in (ROOT / folder).rglob("*.h"):
            text = path.read_text()
            spaces = ["", *re.findall(r"^namespace ([\w:]+) \{", text, re.M)]
            for name in re.findall(r"^(?:class|struct|enum class|enum) (\w+)[^;\n]*\{", text, re.M):
                homes[spaces[-1], name].append(path.name)
    assert homes["gpuferry::trace", "Trace"] == ["trace.h"]
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
