FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
# Pass --build-arg FEATURES=kafka for Kafka.
ARG FEATURES=""
RUN cargo build --release --locked --features "$FEATURES"

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 10001 --group 10001 /data
COPY --from=build /source/target/release/kernelflow /usr/local/bin/kernelflow
USER 10001:10001
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["kernelflow"]
CMD ["--help"]
