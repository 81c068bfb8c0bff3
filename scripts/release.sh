#!/usr/bin/env bash
# scripts/release.sh [packages|tarball|wheel]: builds the .deb packages, the tarball and the Python
# wheels into build-release/, on Debian 12. A wheel holds the tarball's files, so it makes both.
#
# CUDA 11.8 is the last that can target a K80, and the first that can target an H100.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/cuda.sh"
source "$ROOT/scripts/lib/build.sh"
source "$ROOT/scripts/lib/bundle.sh"

OUT=$ROOT/build-release
TARBALL_BUILD=$ROOT/build-tarball

build_with_cuda() {
  unpack_distribution_cuda
  install_nvml_header
  build "$1" all -DGPUFERRY_CUDA=ON "-DCMAKE_CUDA_COMPILER=$NVCC" \
    "-DCMAKE_CUDA_HOST_COMPILER=$CUDA_HOST_COMPILER"
}

make_packages() (
  GPUFERRY_LIBRARIES=system install_libraries programs
  apt_install dpkg-dev file
  build_with_cuda "$OUT"
  cd "$OUT"
  rm -f gpuferry*.deb
  cpack -G DEB >&2
  ls "$OUT"/gpuferry*.deb
)

# Debian's libraries need its glibc, 2.36. conda-forge's are built for older systems.
make_tarball() (
  LIBRARIES=system
  local prefix=$TOOLS/tarball-libraries folder=$TARBALL_BUILD packages name
  mapfile -t packages < <(conda_packages programs | grep -v '^sysroot_')
  # SQLite and hwloc's libxml2 would bring ICU. No version meets this, so they come without it.
  export CONDA_PINNED_PACKAGES='icu<0.0a0' MAMBA_PINNED_PACKAGES='icu<0.0a0'
  CONDA_OVERRIDE_GLIBC=$OLDEST_GLIBC conda_install "$prefix" "${packages[@]}" \
    "sysroot_linux-64=$OLDEST_GLIBC" patchelf
  use_conda_libraries "$prefix"
  build_with_cuda "$folder"

  name=$("$folder/bin/gpuferry" --version | tr ' ' -)-linux-x86_64
  rm -rf "$folder"/gpuferry-*-linux-x86_64 "$OUT"/gpuferry*.tar.gz
  for component in client daemon bundle; do
    cmake --install "$folder" --prefix "$folder/$name" --component $component --strip >/dev/null
  done
  bundle_libraries "$folder/$name" "$prefix"
  mkdir -p "$OUT"
  tar -czf "$OUT/$name.tar.gz" -C "$folder" --owner=0 --group=0 --sort=name "$name"
  echo "$OUT/$name.tar.gz"
)

# The pure wheel, and the same with the tarball's files. pip puts those under the environment's
# prefix, in the tarball's layout, so the programs find each other and start without Python.
make_wheels() (
  apt_install python3-build python3-setuptools python3-wheel
  local python=/usr/bin/python3 work=$TARBALL_BUILD/wheel name files
  rm -rf "$work" "$OUT"/gpuferry*.whl
  mkdir "$work"
  cp -r "$ROOT/python" "$work/source"
  rm -rf "$work/source/build"
  $python -m build --no-isolation --wheel --outdir "$OUT" "$work/source" >"$work/log" 2>&1 ||
    die "the pure wheel did not build" "see $work/log"

  name=$("$TARBALL_BUILD/bin/gpuferry" --version | tr ' ' -)
  $python -m wheel unpack --dest "$work" "$OUT/$name-py3-none-any.whl" >/dev/null
  files=$work/$name/$name.data/data
  mkdir -p "$files"
  tar -xzf "$OUT/$name-linux-x86_64.tar.gz" -C "$files" --strip-components=1
  # A wheel cannot hold links, and only the image needs the agent.
  find "$files" \( -type l -o -name gpuferry-kubernetes \) -delete
  sed -i -e 's/^Root-Is-Purelib: .*/Root-Is-Purelib: false/' \
    -e "s/^Tag: .*/Tag: py3-none-manylinux_${OLDEST_GLIBC/./_}_x86_64/" "$work/$name/$name.dist-info/WHEEL"
  $python -m wheel pack --dest-dir "$OUT" "$work/$name" >/dev/null
  ls "$OUT"/gpuferry*.whl
)

[[ $* =~ ^(|packages|tarball|wheel)$ ]] ||
  die "unknown arguments: $*" "give packages, tarball, wheel or nothing"
[[ $(os_field ID)-$(os_field VERSION_ID) == debian-12 ]] ||
  die "a release is built on Debian 12, which has CUDA 11.8" "use a debian:12 container"
if [[ $* =~ ^(|packages)$ ]]; then make_packages; fi
if [[ $* != packages ]]; then make_tarball; fi
if [[ $* =~ ^(|wheel)$ ]]; then make_wheels; fi
