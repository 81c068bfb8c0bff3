# shellcheck shell=bash
# Finds the GPUs, and a CUDA compiler that can target them.

has_nvidia_card() {
  local device
  for device in "${GPUFERRY_PCI_DEVICES:-/sys/bus/pci/devices}"/*; do
    # Class 03 is display and 3D controllers; NVIDIA also makes network cards and switches.
    [[ -r $device/vendor && $(<"$device/vendor") == 0x10de && $(<"$device/class") == 0x03* ]] &&
      return 0
  done
  return 1
}

has_driver() { nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null; }

require_driver() {
  if has_nvidia_card && ! has_driver; then
    die "this machine has an NVIDIA card, but no working driver (nvidia-smi lists no GPU)" \
      "install it and reboot: 'sudo ubuntu-drivers install --gpgpu' on Ubuntu, or nvidia-driver from
      Debian's non-free; a K80 needs the 470 series. To go on without it, pass --simulate h100."
  fi
}

# Prints the GPUs' compute capabilities, such as "70 90".
gpu_capabilities() {
  local listed
  if listed=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null); then
    tr -d . <<<"$listed" | sort -nu | xargs
  else
    # Drivers before 510 cannot say, and every card that they drive is one of these.
    echo 37 50 60 70 75 80
  fi
}

# The major version of the newest CUDA that the driver supports.
driver_cuda() {
  nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9]*\).*/\1/p' | grep . || echo 99
}

# can_target NVCC CAPABILITY...: whether its programs run on this driver and on those GPUs.
can_target() {
  local nvcc=$1 version known
  version=$("$nvcc" --version 2>/dev/null | sed -n 's/.*release \([0-9]*\)\..*/\1/p') || return 1
  known=$("$nvcc" --list-gpu-code 2>/dev/null | sed 's/sm_//' | sort -n | head -n 1) || return 1
  # A GPU that is newer than the compiler runs its PTX, so only the oldest matters.
  [[ -n $version && -n $known ]] && ((version <= $(driver_cuda) && known <= $2))
}

# download_non_free FOLDER PACKAGE...: from Debian's non-free or Ubuntu's multiverse, without
# changing the system's sources.
download_non_free() {
  local work=$1 component=non-free
  shift
  [[ $(os_field ID) != ubuntu ]] || component=multiverse
  mkdir -p "$work/lists/partial"
  local release format="deb \$(REPO_URI) \$(RELEASE) $component"
  release=$(os_field VERSION_CODENAME)
  as_root apt-get update -qq >&2 || true
  apt-get indextargets --format "$format" 'Created-By: Packages' "Release: $release" 'Component: main' |
    sort -u >"$work/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$work/sources.list" -o Dir::Etc::sourceparts=-
    -o "Dir::State::lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2 || true
  (cd "$work" && "${apt[@]}" download "$@") >&2
}

# Puts nvml.h where cmake/Nvml.cmake looks first. Not every CUDA installation has it, and the
# distribution's package would also install the driver's library. Call install_libraries first.
install_nvml_header() {
  local home=$TOOLS/nvml work=$TOOLS/nvml-download
  [[ ! -f $home/nvml.h ]] || return 0
  say "downloading nvml.h into $home"
  if [[ $LIBRARIES == system ]]; then
    download_non_free "$work" libnvidia-ml-dev
    dpkg-deb -x "$work"/libnvidia-ml-dev_*.deb "$work"
  else
    conda_install "$work" cuda-nvml-dev
  fi
  install -D -m 644 "$(find "$work" -type f -name nvml.h -print -quit)" "$home/nvml.h"
  rm -rf "$work"
}

# Unpacks the distribution's CUDA into a folder of our own, since installing it would bring
# gigabytes of libraries and could replace the driver's. Sets NVCC and CUDA_HOST_COMPILER.
unpack_distribution_cuda() {
  local version
  case $(os_field ID)-$(os_field VERSION_ID) in
    debian-12) version=11.8 CUDA_HOST_COMPILER=g++-11 ;;
    ubuntu-22.04) version=11.5 CUDA_HOST_COMPILER=g++-10 ;;
    ubuntu-24.04) version=12.0 CUDA_HOST_COMPILER=g++-12 ;;
    *) die "no CUDA compiler here can target this GPU" "install micromamba, or NVIDIA's CUDA toolkit" ;;
  esac
  local home=$TOOLS/cuda-$version work=$TOOLS/cuda-download
  NVCC=$home/bin/nvcc
  apt_install "$CUDA_HOST_COMPILER"
  [[ ! -f $home/bin/nvcc.profile ]] || return 0

  say "downloading CUDA $version (about 1 GB), and unpacking its compiler into $home"
  rm -rf "$home" "$work"
  mkdir -p "$home"/{bin,lib64,nvvm/bin}
  download_non_free "$work" nvidia-cuda-toolkit nvidia-cuda-dev
  (
    cd "$work" || exit
    dpkg-deb -x nvidia-cuda-toolkit_*.deb .
    dpkg-deb --fsys-tarfile nvidia-cuda-dev_*.deb |
      tar -x --wildcards ./usr/include '*/libcudart_static.a' '*/libcudadevrt.a'
    mv usr/include "$home"
    mv usr/lib/*/libcuda{rt_static,devrt}.a "$home/lib64"
    mv usr/bin/{bin2c,cudafe++,cuobjdump,fatbinary,nvlink,ptxas} "$home/bin"
    mv usr/lib/nvidia-cuda-toolkit/bin/{nvcc,crt} "$home/bin"
    mv usr/lib/nvidia-cuda-toolkit/bin/cicc "$home/nvvm/bin"
    mv usr/lib/nvidia-cuda-toolkit/libdevice "$home/nvvm"
  )
  rm -rf "$work"
  cat >"$home/bin/nvcc.profile" <<'PROFILE'
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(TOP)/nvvm/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
PROFILE
}

find_installed_nvcc() {
  for NVCC in "${CUDACXX:-}" "$(command -v nvcc)" /usr/local/cuda{,-*}/bin/nvcc; do
    if [[ -x $NVCC ]] && can_target "$NVCC" "$@"; then return 0; fi
  done
  return 1
}

install_nvcc() {
  if conda_program >/dev/null && (($1 >= 50 && $(driver_cuda) >= 12)); then
    conda_install "$TOOLS/cuda-12" 'cuda-nvcc-impl=12.*' cuda-cudart-dev cuda-cudart-static
    NVCC=$TOOLS/cuda-12/bin/nvcc
    return
  fi
  unpack_distribution_cuda
  can_target "$NVCC" "$@" ||
    die "this distribution's CUDA cannot target compute capability $1 with this driver" \
      "build on Debian 12 with scripts/release.sh; its tarball runs here"
}

# Sets CUDA_FLAGS, for CMake. It installs a compiler only if there is a GPU or GPUFERRY_CUDA is ON.
# shellcheck disable=SC2034 # The scripts that source this file use it.
choose_cuda() {
  local capabilities=(90) wanted=${GPUFERRY_CUDA:-AUTO}
  CUDA_FLAGS=(-DGPUFERRY_CUDA=OFF)
  CUDA_HOST_COMPILER=g++
  [[ $wanted != OFF ]] || return 0
  if has_driver; then
    read -ra capabilities < <(gpu_capabilities)
    wanted=ON
  fi
  if ! find_installed_nvcc "${capabilities[@]}"; then
    [[ $wanted == ON ]] || return 0
    install_nvcc "${capabilities[@]}"
  fi
  [[ -f $(dirname "$(realpath "$NVCC")")/../include/nvml.h ]] || install_nvml_header
  local IFS=';'
  CUDA_FLAGS=(-DGPUFERRY_CUDA=ON "-DCMAKE_CUDA_COMPILER=$NVCC" "-DGPUFERRY_ARCHITECTURES=${capabilities[*]}"
    "-DCMAKE_CUDA_HOST_COMPILER=$(command -v "$CUDA_HOST_COMPILER")")
}
