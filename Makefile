# Every chore sets up what it needs in .venv, so a fresh machine needs only Python 3.11+ and make.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

# These two variables pin OpenBLAS to an older kernel, which would handicap the peers.
BENCH := env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m pytest -rsf --benchmark-quiet $(ARGS)
TARGETS := bench/test_table.py bench/test_logs_speed.py "bench/test_service.py::test_batches[1]" bench/test_footprint.py::test_cold_compile

.PHONY: quality presets help demo test test-bounds test-kafka lint format bench bench-chart bench-wide bench-state bench-queries bench-service bench-scaling kills screenshot dist clean

help: ## List the chores
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: $(VENV)/has-core ## Cluster a small fictional news feed, show its stories and write their report
	@$(BIN)/python examples/demo.py

test: $(VENV)/has-test ## Run the tests; ARGS="-k window" passes options to pytest
	$(BIN)/python -m pytest $(ARGS)

test-bounds: $(VENV)/has-test ## Run the engine's tests with every array index checked
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest tests/engine tests/history -k "not processor and not kernel_cache" $(ARGS)

test-kafka: $(VENV)/has-test $(VENV)/kafka ## Test against one Apache Kafka node on loopback; needs Java 17+ and Maven
	KAFKA_JARS="$(abspath $(VENV)/kafka)" $(BIN)/python -m pytest tests/io/apache_kafka $(ARGS)

lint: $(VENV)/has-dev ## Check all code with ruff, and the source with strict mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/has-dev ## Format the code and sort its imports
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

bench: $(VENV)/has-bench ## Time us beside the peers, into bench/results/; FILE=feed.jsonl times your own file
	$(BENCH) $(if $(FILE),bench/test_file.py --file="$(FILE)",$(TARGETS))

bench-chart: $(VENV)/has-bench ## Draw throughput, latency and memory against history size
	$(BENCH) bench/test_chart.py

bench-wide: $(VENV)/has-bench ## Time other widths, lengths and rules, growth, memory and compiling (slow)
	$(BENCH) bench/test_wide.py bench/test_footprint.py

bench-state: $(VENV)/has-bench ## Time a state file, and watch its growth over ten million items (slow)
	$(BENCH) bench/test_state.py

bench-queries: $(VENV)/has-bench ## Time each query on ten million items that are being written (slow)
	$(BENCH) bench/test_queries.py

bench-service: $(VENV)/has-bench ## Time the service: batches against the command, and single posts
	$(BENCH) bench/test_service.py

quality: $(VENV)/has-bench ## Score us beside the peers on the labelled sets; ARGS=left_out scores unseen sets
	$(BIN)/python -m bench.quality $(ARGS)
	$(BIN)/python -m bench.operations

presets: $(VENV)/has-bench ## Retrain the shipped models from the labelled sets, in up to 16 GB; ARGS=news for one
	$(BIN)/python -m bench.presets $(ARGS)

bench-scaling: $(VENV)/has-bench ## Time two Dask workers against one thread, and project to more cores
	$(BENCH) bench/test_scaling.py

kills: $(VENV)/has-test ## Kill runs with a state 200 times, and check that no answer is lost or changed
	$(BIN)/python -m bench.kills $(ARGS)

screenshot: $(VENV)/has-test ## Retake docs/report.png; needs chromium
	$(BIN)/python -m tests.report.screenshot

dist: $(VENV)/has-core ## Build a wheel into dist/
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

clean: ## Remove .venv, caches and everything built
	rm -rf $(VENV) build dist *.egg-info bench/results .benchmarks .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

$(VENV)/ready:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/kafka: tests/io/apache_kafka/pom.xml | $(VENV)/ready
	rm -rf $@ $@.part
	mvn --quiet --batch-mode -f $< dependency:copy-dependencies -DoutputDirectory="$(abspath $@.part)" \
	  -DmarkersDirectory="$(abspath $@.part)"
	mv $@.part $@

# has-core installs the package alone, and has-NAME its extra NAME too.
$(VENV)/has-%: pyproject.toml | $(VENV)/ready
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".$(if $(filter core,$*),,[$*])"
	@touch $@
