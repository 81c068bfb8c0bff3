# shellcheck shell=bash

# build FOLDER TARGET CMAKE_FLAG...: configures afresh only if the flags have changed.
build() {
  local folder=$1 target=$2
  shift 2
  local flags=("$@" "${LIBRARY_FLAGS[@]}" "-DGPUFERRY_WERROR=${GPUFERRY_WERROR:-OFF}")
  if [[ $(cat "$folder/.flags" 2>/dev/null) != "$(printf '%s\n' "${flags[@]}")" ]]; then
    say "configuring $folder"
    cmake --fresh -S "$ROOT" -B "$folder" -G Ninja --log-level=WARNING "${flags[@]}" >&2
    printf '%s\n' "${flags[@]}" >"$folder/.flags"
  fi
  cmake --build "$folder" --target "$target" --parallel "$(nproc)" >&2
}
