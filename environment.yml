# What the scripts install into .tools/libraries where the system's libraries are too old.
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
  - fmt
  - icu
  - libabseil
  - libgrpc
  - libhwloc
  - libprotobuf
  - libsqlite
  - openssl
  - prometheus-cpp
  - rapidjson
  - spdlog>=1.14
  - tomlplusplus
  - zlib
  - gmock
  - gtest
  - rapidcheck
  - python
  - grpcio
  - protobuf
  - pytest
  - pytest-xdist
  - pyyaml
