"""The tarball needs no more of a host than glibc 2.28, and holds code from the K80 to the H100."""

import re
import tarfile
from pathlib import Path

import pytest
import roots
from programs import ROOT, run, tool

OLDEST_GLIBC = (2, 28)
GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|mvec|dl|rt|pthread))\.so\.\d")


@pytest.fixture(scope="module")
def tree(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball")
    with tarfile.open(packages.tarball) as archive:
        archive.extractall(folder)
    (top,) = folder.iterdir()
    return top


def elf_files(tree):
    files = [each for each in tree.rglob("*") if each.is_file() and not each.is_symlink()]
    return [each for each in files if each.read_bytes()[:4] == b"\x7fELF"]


def dynamic(file, tag):
    return re.findall(rf"\({tag}\).*\[(.*)\]", run(tool("readelf"), "--dynamic", file).stdout)


def needs_of(file):
    """Each library that the file needs, with the symbol versions that it needs of it."""
    needs = {library: [] for library in dynamic(file, "NEEDED")}
    listing = run(tool("readelf"), "--wide", "--version-info", file).stdout
    section = listing.partition("Version needs section")[2].partition("\n\n")[0]
    for part in section.split("File: ")[1:]:
        needs.setdefault(part.split()[0], []).extend(re.findall(r"Name: (\S+)", part))
    return needs


def faults_of(file, bundled):
    for library, versions in needs_of(file).items():
        if not GLIBC.fullmatch(library):
            if library not in bundled:
                yield f"{file.name} needs the host's {library}"
            continue
        for version in versions:
            number = re.fullmatch(r"GLIBC_([\d.]+)", version)
            if not number or tuple(map(int, number[1].split("."))) > OLDEST_GLIBC:
                yield f"{file.name} needs {version}"


def test_the_symbol_check_refuses_one_of_debian_12s_own_programs():
    faults = list(faults_of(Path(tool("apt-get")), bundled=()))
    assert {"apt-get needs GLIBC_2.34", "apt-get needs the host's libstdc++.so.6"} <= set(faults)


def test_no_shipped_file_needs_a_newer_glibc_or_any_other_library_of_the_hosts(tree):
    files = elf_files(tree)
    bundled = {each.name for each in (tree / "lib/gpuferry").iterdir()}
    # These are loaded into other people's programs, which bring their own libraries.
    guests = [each for each in files if each.name.startswith("libgpuferry")]
    assert len(guests) == 3 and tree / "bin/gpuferry-worker" in files
    faults = [fault for x in files for fault in faults_of(x, () if x in guests else bundled)]
    assert not faults


def test_no_shipped_file_loads_anything_from_where_it_was_built(tree):
    for file in elf_files(tree):
        for path in dynamic(file, "RPATH") + dynamic(file, "RUNPATH"):
            assert all(part.startswith("$ORIGIN") for part in path.split(":")), file
        # OpenSSL and hwloc have folders of their own compiled in.
        if file.name.startswith("lib") and not file.name.startswith("libgpuferry"):
            assert b"tarball-libraries" not in file.read_bytes(), file


def test_each_bundled_package_has_its_licence(tree):
    packages = list((tree / "share/doc/gpuferry/licenses").iterdir())
    assert any(each.name.startswith("libgrpc") for each in packages)
    assert not [each.name for each in packages if not (each / "SPDX").read_text().strip()]


def test_no_bundled_library_brings_icu_with_it(tree):
    assert not list((tree / "lib/gpuferry").glob("libicu*"))


def test_the_worker_holds_real_code_from_the_k80_to_the_h100(tree):
    cuobjdump = ROOT / ".tools/cuda-11.8/bin/cuobjdump"
    if not cuobjdump.exists():
        pytest.skip("scripts/release.sh has not unpacked CUDA 11.8 here")
    listed = run(cuobjdump, "--list-elf", tree / "bin/gpuferry-worker").stdout
    assert {"37", "70", "75", "80", "86", "89", "90"} <= set(re.findall(r"sm_(\d+)", listed))


@pytest.fixture(scope="module")
def debian_11(boot_for_module):
    host = boot_for_module(roots.debian("bullseye", ["curl", "openssh-server", "tcsh"]))
    assert "2.31" in host("ldd --version").stdout
    host("! command -v cc")
    return host


def test_on_debian_11_one_command_sets_up_a_user_without_root(debian_11, packages):
    host = debian_11
    tarball = host.copy(packages.tarball)
    host("mkdir /opt/laptop && tar -xzf", tarball, "-C", "/opt/laptop", "--strip-components=1")
    host("ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519")
    host.write("/root/.ssh/config", "StrictHostKeyChecking accept-new\n", mode="600")
    client = "/opt/laptop/bin/gpuferry --simulate k80"
    for user, shell in (("ec2-user", "/bin/bash"), ("old-hand", "/bin/tcsh")):
        host(f"useradd --create-home --shell {shell} {user}")
        host(f"install -D -m 644 /root/.ssh/id_ed25519.pub ~{user}/.ssh/authorized_keys")
        assert "K80" in host(f"{client} setup {user}@localhost", tarball).stdout
        assert "passes" in host(f"{client} --server ssh://{user}@localhost check").stdout
        assert host(f"{client} --server ssh://{user}@localhost health").stdout.startswith("fit")


def test_on_debian_11_the_daemon_serves_tls_and_metrics_over_ipv6(debian_11, packages):
    host = debian_11
    tarball = host.copy(packages.tarball)
    host("mkdir '/opt/a b' && tar -xzf", tarball, "-C", "/opt/a b", "--strip-components=1")
    said = host(
        """
        cd /tmp && PATH="/opt/a b/bin:$PATH"
        gpuferry-kubernetes --version
        gpuferry credentials keys
        mkfifo ready
        gpuferryd --simulate v100 --listen [::1]:7461 --metrics-listen [::1]:7462 \
          --tls-cert keys/server.pem --tls-key keys/server.key --token-file keys/token >ready &
        trap "kill $!" EXIT
        read -r line <ready
        gpuferry --server [::1] --tls-ca keys/ca.pem --token-file keys/token run matmul-overlap
        curl -gfsS http://[::1]:7462/metrics
        """
    ).stdout
    assert 'gpuferry_runs_total{outcome="succeeded"} 1' in said
