# shellcheck shell=bash
# What every script starts with. Messages go to standard error, which leaves standard output to the
# program that a script runs.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=$ROOT/.tools
export PATH=$TOOLS/bin:$PATH
# Lets the build folders share compiled objects.
export CCACHE_BASEDIR=$ROOT

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$1" >&2
  if [[ $# -gt 1 ]]; then printf 'hint: %s\n' "$2" >&2; fi
  exit 1
}

have() { command -v "$1" >/dev/null; }

as_root() {
  if [[ $EUID -eq 0 ]]; then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die "this needs root, and there is no sudo: $*" "run that command as root, then this script again"
  fi
}

# Prints a field of /etc/os-release.
os_field() {
  sed -n "s/^$1=//p" /etc/os-release 2>/dev/null | tr -d '"' || true
}
