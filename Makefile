PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo install test lint kafka peers bench schemas

demo: $(INSTALLED)
	$(BIN)/stream-miner demo

install: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict stream_miner

kafka:
	$(PYTHON) deploy/kafka/broker.py

peers: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[peers]'

bench: peers
	$(BIN)/python -m benchmarks.routes
	$(BIN)/python -m benchmarks.groups
	$(BIN)/pip install --quiet --constraint constraints.txt movingpandas==0.23.0 trackintel==1.4.2
	$(BIN)/python -m benchmarks.sequences

schemas: $(INSTALLED)
	$(BIN)/python -m stream_miner.kafka.schemas topics

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "stream-miner needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
