# docker build -t gpuferry .                  the image
# docker build --target test .                the tests
# docker run --gpus all --restart unless-stopped -p 127.0.0.1:7462:7462 \
#   -v gpuferry:/var/lib/gpuferry gpuferry
ARG BASE=debian:12-slim

FROM ${BASE} AS source
WORKDIR /src
# By name, so that nothing else in a checkout, such as a folder of credentials, gets into a layer.
COPY CHANGELOG.md CMakeLists.txt CONTRIBUTING.md LICENSE NOTICE README.md environment.yml pyproject.toml ./
COPY benchmarks benchmarks
COPY client client
COPY cmake cmake
COPY deploy deploy
COPY docs docs
COPY examples examples
COPY kernels kernels
COPY lib lib
COPY preload preload
COPY proto proto
COPY python python
COPY scripts scripts
COPY server server
COPY tests tests

FROM source AS test
RUN scripts/test.sh

FROM source AS release
RUN scripts/release.sh packages

FROM ${BASE}
COPY --from=release /src/build-release/*.deb /tmp/
# /opt/gpuferry is where earlier images had the programs.
RUN useradd --system --uid 746 --user-group --home-dir /var/lib/gpuferry gpuferry && \
    apt-get update && apt-get install -y --no-install-recommends /tmp/*.deb && \
    rm -rf /tmp/*.deb /var/lib/apt/lists/* && \
    install -d -o gpuferry -g gpuferry /var/lib/gpuferry && ln -s /usr /opt/gpuferry
USER 746:746
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    GPUFERRYD_EXIT_WITHOUT_GPUS=10m \
    GPUFERRYD_STATE_DIR=/var/lib/gpuferry \
    GPUFERRYD_METRICS_LISTEN=0.0.0.0:7462 \
    GPUFERRYD_SCHEDULE=1h
VOLUME /var/lib/gpuferry
EXPOSE 7461 7462
# With TLS, give this its credentials in GPUFERRY_TLS_CA and GPUFERRY_TOKEN_FILE.
HEALTHCHECK --interval=1m --timeout=15s --start-period=1m CMD ["gpuferry", "devices"]
ENTRYPOINT ["gpuferryd"]
