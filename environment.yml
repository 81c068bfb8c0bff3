# What the scripts install into .tools/libraries where the system's libraries are too old. The
# tarball is built with the same, and its own sysroot.
name: gpuferry
channels:
  - conda-forge
dependencies:
  - gcc=13
  - gxx=13
  - sysroot_linux-64=2.17
  - cmake
  - ninja
  - pkg-config
  - ccache
  - cli11
  - cpp-httplib
  - fmt
  - libabseil
  - libevent
  - libgrpc
  - libhwloc
  - libprotobuf
  - libsqlite
  - libutf8proc
  - nlohmann_json
  - openssl
  - prometheus-cpp
  - rapidjson
  - spdlog>=1.14
  - tomlplusplus
  - zlib
  # For the tests
  - gmock
  - gtest
  - rapidcheck
  - python
  - grpcio
  - protobuf
  - matplotlib-base
  - pandas
  - pip
  - python-build
  - setuptools
  - pytest
  - pytest-xdist
  - pyyaml
