# From the repository's root: docker build -f docker/Dockerfile -t tabcollate .
# Both stages start from one image, because the kernel links the libstdc++ it was built with.
ARG BASE=rayproject/ray:2.61.0-py311-cpu

FROM ${BASE} AS build
USER root
RUN apt-get update && apt-get install -y --no-install-recommends g++
WORKDIR /source
COPY pyproject.toml setup.py MANIFEST.in README.md ./
COPY src src
# "native" makes a failed compile an error, where the default would fall back to Python.
RUN TABCOLLATE_BACKEND=native pip wheel --no-deps --wheel-dir /wheels .

FROM ${BASE}
# The default build of torch brings gigabytes of CUDA libraries. Give PyTorch's CPU index to avoid it.
ARG TORCH_INDEX=
RUN pip install --no-cache-dir ${TORCH_INDEX:+--index-url $TORCH_INDEX} torch
# scikit-learn holds the demo's data.
RUN --mount=from=build,source=/wheels,target=/wheels \
    pip install --no-cache-dir "$(echo /wheels/*.whl)[ray]" scikit-learn
ENV TABCOLLATE_BACKEND=native
COPY docker/smoke_test.py /tmp/
RUN python /tmp/smoke_test.py

# Without the file, Ray queries cloud metadata addresses even with usage stats off.
# The folder is made here so that a volume mounted on it belongs to the image's user.
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=""
RUN printf 'provider:\n  type: local\n' > /home/ray/ray_bootstrap_config.yaml \
    && mkdir /home/ray/shared
WORKDIR /home/ray/tabcollate
COPY examples examples
