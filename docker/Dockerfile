# From the root of the checkout: docker build --file docker/Dockerfile --tag REPOSITORY:TAG .

# The runtime image needs CA certificates, libgcc, and a C library no older than the builder's.
ARG BUILD_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/source/target,sharing=locked \
    cargo build --release --locked --bin knockon && cp target/release/knockon /knockon

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="Knockon" \
      org.opencontainers.image.description="Kubernetes operators on one shared set of watches" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /knockon /usr/local/bin/knockon
COPY LICENSE /usr/share/doc/knockon/LICENSE
# A number, since the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/knockon"]
