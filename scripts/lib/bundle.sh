# shellcheck shell=bash
# Makes an installed tree independent of the conda environment that it was built in.

# That of RHEL 8 and Debian 10.
# shellcheck disable=SC2034 # The scripts that source this file use it.
OLDEST_GLIBC=2.28

# copy_licences PACKAGE_RECORD FOLDER: from the record's package in conda's cache.
copy_licences() {
  local package
  package=$(sed -n 's/.*"extracted_package_dir": *"\([^"]*\)".*/\1/p' "$1")
  mkdir -p "$2/$(basename "$1" .json)"
  sed -n 's/^ *"license": *"\([^"]*\)".*/\1/p' "$1" >"$2/$(basename "$1" .json)/SPDX"
  [[ ! -d $package/info/licenses ]] || cp -rL "$package/info/licenses/." "$2/$(basename "$1" .json)"
}

# rename_cxx_runtime FILE...: gives the bundled libstdc++ and its symbol versions names of their
# own, each as long as the old one. Under the usual names, an older one in LD_PRELOAD would take its
# place, and auditwheel would count those versions as needed of the host.
rename_cxx_runtime() {
  perl -0777 -pi -e 's/\0libstdc\+\+(?=\.so\.6\0)/\0libgfyc++/g;
    s/\0GLIBCXX(?=_3\.4[.\d]*\0)/\0GFYLCXX/g; s/\0CXXABI(?=_1\.3[.\d]*\0)/\0GFYABI/g' "$@"
}

# bundle_libraries TREE PREFIX: copies in each of the environment's libraries that a program needs,
# its C++ runtime too, with their licences. Only glibc and the NVIDIA driver stay the host's.
bundle_libraries() {
  local tree=$1 prefix=$2 file libraries records
  local licences=$tree/share/doc/gpuferry/licenses programs=("$tree"/bin/gpuferry*)
  # The compiler gives every file the environment as its RPATH.
  find "$tree/lib" -type f -name '*.so*' -exec patchelf --remove-rpath {} +

  mapfile -t libraries < <(ldd "${programs[@]}" | grep -F "=> $prefix/" | awk '{print $1}' | sort -u)
  for file in "${libraries[@]}"; do
    cp -L "$prefix/lib/$file" "$tree/lib/gpuferry/$file"
    strip --strip-unneeded "$tree/lib/gpuferry/$file"
    # OpenSSL would load its configuration, and with it code, from the build's path, which any user
    # may own on another machine. The replacement has to be as long.
    FROM=$prefix perl -0777 -pi -e 's|\Q$ENV{FROM}\E|"/usr" . "/" x (length($&) - 4)|ge' \
      "$tree/lib/gpuferry/$file"
  done
  for file in "${programs[@]}"; do
    # shellcheck disable=SC2016 # The loader expands it.
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib/gpuferry' "$file"
  done

  rename_cxx_runtime "${programs[@]}" "${libraries[@]/#/$tree/lib/gpuferry/}"
  mv "$tree/lib/gpuferry/libstdc++.so.6" "$tree/lib/gpuferry/libgfyc++.so.6"

  mapfile -t records < <(grep -lF "$(printf '"lib/%s"\n' "${libraries[@]}")" "$prefix"/conda-meta/*.json)
  # These are only headers.
  records+=("$prefix"/conda-meta/{cli11,cpp-httplib,nlohmann_json,rapidjson,tomlplusplus}-*.json)
  for file in "${records[@]}"; do copy_licences "$file" "$licences"; done
}
