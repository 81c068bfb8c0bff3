"""The systemd unit, the image and the installed tree. tests/systems boots them for real."""

import re

from programs import BIN, BUILD, ROOT, run, tool


def test_systemd_accepts_the_unit(home):
    unit = (ROOT / "deploy/systemd/gpuferryd.service").read_text()
    (home / "gpuferryd.service").write_text(
        unit.replace("/usr/bin/gpuferryd", f'"{BIN}/gpuferryd"')
    )
    said = run(tool("systemd-analyze"), "verify", "--man=no", home / "gpuferryd.service").stderr
    assert "gpuferryd" not in said


def test_an_installed_tree_runs_after_a_move_to_a_path_with_a_space(home):
    run("cmake", "--install", BUILD, "--prefix", home / "first")
    moved = (home / "first").rename(home / "with space")
    assert "pass" in run(moved / "bin/gpuferry", "--simulate=v100", "check").stdout
    for part in ("share/man/man1/gpuferryd.1.gz", "include/gpuferry/v1/service.proto"):
        assert (moved / part).stat().st_size > 0


def test_the_image_copies_only_named_paths_and_they_are_all_there():
    lines = (ROOT / "Dockerfile").read_text().splitlines()
    copies = [line.split()[1:-1] for line in lines if re.match("COPY (?!--from)", line)]
    sources = [source for each in copies for source in each]
    assert "client" in sources and all(x != "." and (ROOT / x).exists() for x in sources)


def test_every_documented_port_is_published_on_loopback():
    paths = [ROOT / "Dockerfile", ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    ports = re.findall(r"-p (\S*\d+:\d+)", "".join(path.read_text() for path in paths))
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
