# From the repository's root: docker build -f docker/Dockerfile -t learnd .

# Any image with Rust 1.94 or later, a C compiler and glibc 2.34 or later, which resolves names without plug-ins.
ARG BUILDER_IMAGE=docker.io/library/rust:1.95-slim-bookworm

FROM ${BUILDER_IMAGE} AS builder
WORKDIR /build
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/build/target \
    cargo build --release --locked \
    && install -D --strip target/release/learnd /image/usr/local/bin/learnd
# ldd names the loader and the libraries, whatever the architecture.
RUN ldd /image/usr/local/bin/learnd | grep -o '/[^ ]*' | xargs -I{} install -D {} /image{} \
    && install -d -m 1777 /image/tmp \
    && install -d -m 700 /owned/data

FROM scratch
COPY --from=builder /image /
COPY --from=builder --chown=65532:65532 /owned /
ENV PATH=/usr/local/bin LEARND_LISTEN=0.0.0.0:8080 LEARND_DATA_DIR=/data
USER 65532:65532
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["learnd", "health"]
STOPSIGNAL SIGTERM
ENTRYPOINT ["learnd"]
CMD ["serve"]
