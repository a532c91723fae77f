VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALLED := .venv/installed
PIP := install --quiet --constraint constraints.txt

.PHONY: demo install test lint kafka peers bench faults schemas python

demo: $(INSTALLED)
	$(BIN)/stream-miner demo

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy --strict stream_miner

kafka: python
	$(PYTHON) deploy/kafka/broker.py

peers: $(INSTALLED)
	$(BIN)/pip $(PIP) --editable '.[peers]'

bench: .peers/installed
	.peers/miners/bin/python -m benchmarks $(ONLY)

faults: $(INSTALLED)
	$(BIN)/python -m tests.kafka.faults

schemas: $(INSTALLED)
	$(BIN)/python -m stream_miner.kafka.schemas topics

python:
	@$(PYTHON) --version 2>/dev/null | grep -qF 'Python $(VERSION).' || { \
	  echo 'stream-miner needs python$(VERSION): get it with `uv python install $(VERSION)`, or name one with `make PYTHON=PATH`' >&2; exit 1; }

$(INSTALLED): .python-version pyproject.toml constraints.txt | python
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip $(PIP) --editable '.[dev]'
	touch $@

# The miners' peers are timed in the product's own process. Seq2Pat's solver asks for an older protobuf than the
# product has, and works with it. Quix Streams and plain Faust need other versions, so they stand apart.
.peers/installed: .python-version pyproject.toml constraints.txt | python
	$(PYTHON) -m venv --clear .peers/miners
	.peers/miners/bin/pip $(PIP) --editable '.[dev,peers]' movingpandas==0.23.0 trackintel==1.4.2
	.peers/miners/bin/pip $(PIP) absl-py cython immutabledict joblib
	.peers/miners/bin/pip $(PIP) --no-deps seq2pat==2.0.0 ortools==9.15.6755
	$(PYTHON) -m venv --clear .peers/decoders
	.peers/decoders/bin/pip install --quiet quixstreams==3.28.1 faust-streaming==0.15.3 aiokafka==0.14.0
	touch $@
