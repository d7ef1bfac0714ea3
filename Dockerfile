# Untested as an image: CI has no container engine. It runs the same steps, `make deb` and an install in a bare Debian.
FROM debian:12-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends make
COPY . /source
RUN make -C /source deb

FROM debian:12-slim
RUN --mount=from=build,source=/source/build-deb,target=/packages \
    apt-get update && \
    apt-get install --yes --no-install-recommends systemd-standalone-sysusers systemd-standalone-tmpfiles \
        /packages/outboxd_*.deb && \
    rm -rf /var/lib/apt/lists/* && \
    chmod 755 /etc/outboxd
USER 65532:65532
WORKDIR /etc/outboxd
ENTRYPOINT ["outboxd"]
CMD ["run"]
