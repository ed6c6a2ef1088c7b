# From the repository root: docker build -f docker/Dockerfile -t gpueff .
# BASE is any glibc image whose python3 is 3.10 or later and has venv. The image holds no CUDA and
# no driver: the NVIDIA container runtime mounts the node's own libnvidia-ml.
ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# For a mirror: --build-arg PIP_INDEX_URL=...
ARG PIP_INDEX_URL
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ONLY_BINARY=:all:
WORKDIR /src
COPY docker/build-requirements.txt docker/requirements.txt ./
# The second environment is the one that ships, without pip.
RUN python3 -m venv /opt/build \
 && /opt/build/bin/pip install --require-hashes -r build-requirements.txt \
 && python3 -m venv --without-pip /opt/gpueff \
 && /opt/build/bin/pip --python /opt/gpueff/bin/python install --require-hashes -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY exporter exporter
RUN /opt/build/bin/hatchling build --target wheel \
 && /opt/build/bin/pip --python /opt/gpueff/bin/python install --no-index dist/*.whl

FROM ${BASE}
ARG VERSION
LABEL org.opencontainers.image.title="gpueff" \
      org.opencontainers.image.description="GPU efficiency exporter for Prometheus" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}"
COPY --from=build /opt/gpueff /opt/gpueff
ENV PATH=/opt/gpueff/bin:${PATH} \
    GPUEFF_LISTEN=:19400 \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=utility
# Slim bases ship no bytecode, and a read-only container could not keep any: this run leaves it.
RUN gpueff serve --help >/dev/null
USER 65532:65532
EXPOSE 19400
ENTRYPOINT ["gpueff"]
CMD ["serve"]
