#!/usr/bin/env bash
# scripts/release.sh: builds the tarball and the .deb packages into build-release/, on Debian 12.
#
# CUDA 11.8 is the last that can target a K80, and the first that can target an H100.
set -euo pipefail
source "$(dirname "$0")/lib/common.sh"
source "$ROOT/scripts/lib/packages.sh"
source "$ROOT/scripts/lib/cuda.sh"
source "$ROOT/scripts/lib/build.sh"

[[ $(os_field ID)-$(os_field VERSION_ID) == debian-12 ]] ||
  die "a release is built on Debian 12, which has CUDA 11.8" "use the Dockerfile's first stage"
GPUFERRY_LIBRARIES=system install_libraries programs
apt_install dpkg-dev file
unpack_distribution_cuda
install_nvml_header
folder=$ROOT/build-release
build "$folder" all -DGPUFERRY_CUDA=ON "-DCMAKE_CUDA_COMPILER=$NVCC" \
  "-DCMAKE_CUDA_HOST_COMPILER=$CUDA_HOST_COMPILER"

cd "$folder"
rm -f gpuferry*.deb gpuferry*.tar.gz
cpack -G 'TGZ;DEB' >&2
ls "$folder"/gpuferry*.{tar.gz,deb}
