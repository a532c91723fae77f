# From the project's root: docker build --file deploy/Dockerfile --tag stream-miner:0.1.0 .
# FROM cannot read a file, so the build checks this against .python-version.
ARG PYTHON=3.14
FROM python:${PYTHON}-slim-trixie

RUN useradd --uid 10001 --create-home miner
WORKDIR /opt/stream-miner
COPY .python-version pyproject.toml constraints.txt README.md ./
RUN "python$(cat .python-version)" --version
COPY deploy/warm_up.py deploy/
COPY stream_miner stream_miner
RUN pip install --no-cache-dir --constraint constraints.txt '.[feeds]'

USER 10001
WORKDIR /home/miner
ENV NUMBA_CACHE_DIR=/home/miner/kernels
# Compiles the kernels. A container on another kind of processor compiles them again.
RUN python /opt/stream-miner/deploy/warm_up.py

ENTRYPOINT ["stream-miner"]
CMD ["worker"]
