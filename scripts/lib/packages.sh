# shellcheck shell=bash
# Installs the compiler, libraries and tools: the system's on Debian 12 and Ubuntu 24.04 or later,
# and otherwise conda-forge's. GPUFERRY_LIBRARIES=system or conda overrides the choice.

BUILD_PACKAGES=(
  g++ cmake ninja-build pkg-config ccache mold
  libabsl-dev libcli11-dev libfmt-dev libgrpc++-dev libprotobuf-dev libspdlog-dev libsqlite3-dev
  libssl-dev libtomlplusplus-dev prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc
  libcpp-httplib-dev libevent-dev libhwloc-dev libutf8proc-dev nlohmann-json3-dev rapidjson-dev
  zlib1g-dev
)
TEST_PACKAGES=(
  libgmock-dev libgtest-dev librapidcheck-dev
  python3-build python3-grpcio python3-matplotlib python3-pandas python3-pip python3-protobuf
  python3-pytest python3-pytest-xdist python3-setuptools python3-wheel python3-yaml
)

library_source() {
  if [[ -n ${GPUFERRY_LIBRARIES:-} ]]; then
    [[ $GPUFERRY_LIBRARIES =~ ^(system|conda)$ ]] ||
      die "GPUFERRY_LIBRARIES is '$GPUFERRY_LIBRARIES', not system or conda"
    echo "$GPUFERRY_LIBRARIES"
    return
  fi
  local version
  version=$(os_field VERSION_ID)
  case $(os_field ID) in
    debian) ((${version:-99} >= 12)) && echo system || echo conda ;;
    ubuntu) ((${version%%.*} >= 24)) && echo system || echo conda ;;
    *) echo conda ;;
  esac
}

apt_install() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "installing with apt: ${missing[*]}"
  # One repository that is out of reach should not stop an install from the others.
  as_root apt-get update -qq >&2 || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

conda_program() {
  command -v micromamba || command -v mamba || command -v conda
}

# conda_install FOLDER PACKAGE...: does nothing if the folder was made from the same list.
conda_install() {
  local folder=$1 program
  shift
  [[ $(cat "$folder/.packages" 2>/dev/null) != "$*" ]] || return 0
  program=$(conda_program) ||
    die "these come from conda-forge, and there is no micromamba, mamba or conda: $*" \
      "install micromamba or Miniforge, and run this again"
  say "installing from conda-forge into $folder: $*"
  rm -rf "$folder"
  "$program" create -y -q -p "$folder" --override-channels -c conda-forge "$@" >&2
  echo "$*" >"$folder/.packages"
}

# Lists environment.yml's packages for "programs" or "tests".
conda_packages() {
  local last='$'
  [[ $1 == tests ]] || last='/# For the tests/'
  sed -n "/^dependencies:/,${last}s/^  - //p" "$ROOT/environment.yml"
}

# shellcheck disable=SC2034 # The scripts that source this file use them.
use_conda_libraries() {
  local prefix=$1
  export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  PYTHON=$prefix/bin/python
  LIBRARY_FLAGS=(
    "-DCMAKE_PREFIX_PATH=$prefix" "-DCMAKE_BUILD_RPATH=$prefix/lib"
    "-DCMAKE_C_COMPILER=$prefix/bin/gcc" "-DCMAKE_CXX_COMPILER=$prefix/bin/g++"
  )
}

# Sets LIBRARIES, PYTHON and LIBRARY_FLAGS, the last for CMake. The argument is "programs" or "tests".
# shellcheck disable=SC2034 # The scripts that source this file use them.
install_libraries() {
  LIBRARIES=$(library_source)
  if [[ $LIBRARIES == system ]]; then
    if [[ $1 == tests ]]; then BUILD_PACKAGES+=("${TEST_PACKAGES[@]}"); fi
    apt_install "${BUILD_PACKAGES[@]}"
    PYTHON=/usr/bin/python3
    LIBRARY_FLAGS=()
    return
  fi
  local packages
  # Always with the tests' packages, so that run.sh and test.sh share the folder.
  mapfile -t packages < <(conda_packages tests)
  conda_install "$TOOLS/libraries" "${packages[@]}"
  use_conda_libraries "$TOOLS/libraries"
}

# Other people's programs, which the tests and linters check ours against.
install_checkers() {
  apt_install chromium chromium-sandbox clang-format-16 clang-tidy-22 git openssh-client \
    openssh-server prometheus prometheus-alertmanager shellcheck systemd
  # With the current releases of what the Python package uses, beside the system's old ones.
  conda_install "$TOOLS/checkers" actionlint buf etcd grpcurl kubernetes-helm kubernetes-server \
    mypy ruff grpcio ipykernel matplotlib-base nbclient pandas pandas-stubs pip protobuf pytest \
    pytest-xdist python-build setuptools types-protobuf
  # Only these go on the PATH, and not the Python that came with them.
  mkdir -p "$TOOLS/bin"
  local program
  for program in actionlint buf etcd grpcurl helm kube-apiserver kube-controller-manager mypy ruff; do
    ln -sf "../checkers/bin/$program" "$TOOLS/bin/$program"
  done
}
