PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PIP := install --quiet --constraint constraints.txt

.PHONY: demo install test lint kafka peers bench faults schemas

demo: $(INSTALLED)
	$(BIN)/stream-miner demo

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict stream_miner

kafka:
	$(PYTHON) deploy/kafka/broker.py

peers: $(INSTALLED)
	$(BIN)/pip $(PIP) --editable '.[peers]'

bench: .peers/installed
	.peers/miners/bin/python -m benchmarks $(ONLY)

faults: $(INSTALLED)
	$(BIN)/python -m tests.kafka.faults

schemas: $(INSTALLED)
	$(BIN)/python -m stream_miner.kafka.schemas topics

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "stream-miner needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip $(PIP) --editable '.[dev]'
	touch $@

# The miners' peers are timed in the product's own process. Quix Streams pins other versions, so it stands apart.
.peers/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .peers/miners
	.peers/miners/bin/pip $(PIP) --editable '.[dev,peers]' movingpandas==0.23.0 trackintel==1.4.2
	$(PYTHON) -m venv .peers/quix
	.peers/quix/bin/pip install --quiet quixstreams==3.28.1
	touch $@
