# docker build -t gpuferry .                  the image
# docker build --target test .                the tests
# docker run --gpus all -p 7462:7462 -v gpuferry:/var/lib/gpuferry gpuferry
ARG BASE=debian:12-slim

FROM ${BASE} AS source
WORKDIR /src
COPY . .

FROM source AS test
RUN scripts/test.sh

FROM source AS release
RUN scripts/release.sh && mkdir /opt/gpuferry && \
    tar -xzf build-release/gpuferry-*.tar.gz -C /opt/gpuferry --strip-components=1

FROM ${BASE}
COPY --from=release /opt/gpuferry /opt/gpuferry
RUN useradd --system --uid 746 --user-group --home-dir /var/lib/gpuferry gpuferry && \
    install -d -o gpuferry -g gpuferry /var/lib/gpuferry
USER 746:746
ENV PATH=/opt/gpuferry/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    GPUFERRYD_STATE_DIR=/var/lib/gpuferry \
    GPUFERRYD_METRICS_LISTEN=0.0.0.0:7462 \
    GPUFERRYD_SCHEDULE=1h
VOLUME /var/lib/gpuferry
EXPOSE 7461 7462
# With TLS, give this its credentials in GPUFERRY_TLS_CA and GPUFERRY_TOKEN_FILE.
HEALTHCHECK --interval=1m --timeout=15s --start-period=1m CMD ["gpuferry", "devices"]
ENTRYPOINT ["gpuferryd"]
