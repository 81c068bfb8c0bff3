#!/usr/bin/env python3
"""check_includes.py [ROOT]: fails if an #include goes against scripts/includes.toml."""

import graphlib
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

TOP_FOLDERS = ("client", "kernels", "lib", "preload", "server")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def reachable(graph: dict[str, list[str]]) -> dict[str, set[str]]:
    """The transitive closure. A cycle in the declared graph raises graphlib.CycleError."""
    closure: dict[str, set[str]] = {}
    for folder in graphlib.TopologicalSorter(graph).static_order():
        closure[folder] = set(graph[folder]).union(*(closure[each] for each in graph[folder]))
    return closure


def layer_of(file: Path, graph: dict[str, list[str]]) -> tuple[Path, str]:
    """The folder that a file belongs to, and that folder's key in the graph, if it has one."""
    for folder in file.parents:
        for key in (str(folder), f"{folder.parent}/*"):
            if key in graph:
                return folder, key
    return file.parent, ""


def violations(root: Path) -> Iterator[str]:
    rules = tomllib.loads((root / "scripts/includes.toml").read_text())
    graph = rules["folders"]
    allowed = reachable(graph)
    for path in sorted(path for top in TOP_FOLDERS for path in (root / top).rglob("*")):
        if path.suffix not in (".h", ".cc", ".cu", ".cuh"):
            continue
        file = path.relative_to(root)
        folder, key = layer_of(file, graph)
        if not key:
            yield f"{file}: its folder is not in scripts/includes.toml"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            bracket, name = match.groups()
            bases = [root] if bracket == "<" else [path.parent, root]
            ours = [base / name for base in bases if (base / name).is_file()]
            if ours:
                other, other_key = layer_of(Path(os.path.relpath(ours[0], root)), graph)
                fine = other == folder or other_key in allowed[key]
            else:
                users = [to for start, to in rules["libraries"].items() if name.startswith(start)]
                fine = all(key in folders for folders in users)
            if not fine:
                yield f"{file}:{number}: {folder} may not include {name}"


if __name__ == "__main__":
    found = list(violations(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    if found:
        sys.exit("\n".join([*found, "hint: move the code, or change scripts/includes.toml"]))
