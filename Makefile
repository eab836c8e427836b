# `make demo` and `make test` need only Python 3.11 or later; the tests also need a JDK 17 or later.
PYTHON ?= python3
DEMO := .venv-demo
DEV := .venv
OLDEST := .venv-oldest
REDIS := .venv-redis
# Files go to the workers in the order that tests/conftest.py gives them.
PYTEST := $(DEV)/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder
OLDEST_TESTS := tests/engines/test_contract.py tests/encoders/test_vectors.py tests/engines/test_jobs.py \
	tests/engines/test_spark_paths.py tests/expressions/test_language.py tests/expressions/test_paths.py \
	tests/project/test_floors.py
# Together these reach every kernel.
KERNEL_TESTS := tests/encoders tests/columns/test_numbers.py tests/inputs/test_json_values.py \
	tests/inputs/test_unquoted.py tests/outputs/test_parquet_*.py tests/outputs/test_compact_storage.py \
	tests/tasks/test_health.py tests/columns/test_digits.py tests/past/test_ordering.py tests/past/test_rule.py \
	tests/model/test_factored.py
JAVA_VERSION := "$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version 2>&1
# Installing skips bytecode, so the first import must be free to keep it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-bounds test-oldest test-oldest-if-possible lint java javac python redis

demo: $(DEMO)/installed
	$(DEMO)/bin/tilewave demo out/demo

# Installing, linting and the check of bounds use one core, so the oldest stack is tested beside them.
test: java javac redis
	$(MAKE) --jobs 2 test-oldest-if-possible lint test-bounds
	PATH="$$PATH:$(CURDIR)/$(REDIS)/bin" $(PYTEST)

test-quick: $(DEV)/installed
	$(PYTEST) -m "not slow"

test-bounds: $(DEV)/installed
	NUMBA_BOUNDSCHECK=1 $(DEV)/bin/pytest -m "not slow" $(KERNEL_TESTS)

test-oldest-if-possible: python
	@if $(PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 13))' && \
		$(JAVA_VERSION) | grep -q 'version "17'; then $(MAKE) test-oldest; \
	else echo "Not tested: the oldest stack, which needs Python 3.11 or 3.12, and Java 17."; fi

test-oldest: java $(OLDEST)/installed
	$(OLDEST)/bin/pytest -n 2 --dist loadfile \
		-W ignore::DeprecationWarning $(OLDEST_TESTS)

lint: $(DEV)/installed
	$(DEV)/bin/ruff check .
	$(DEV)/bin/ruff format --check .
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports

$(DEMO)/installed: pyproject.toml constraints.txt | python
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt -e .
	touch $@

$(DEV)/installed: pyproject.toml constraints.txt | python
	$(PYTHON) -m venv $(DEV)
	$(DEV)/bin/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt \
		-e '.[spark,s3,delta,iceberg,avro,polars,redis,sklearn,torch,plot,dev]'
	touch $@

# PySpark 3.5 imports distutils, which from Python 3.12 on only setuptools has.
$(OLDEST)/installed: pyproject.toml constraints-oldest.txt | python
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install --quiet --disable-pip-version-check --no-compile -c constraints-oldest.txt \
		-e '.[spark,polars]' hypothesis pytest pytest-xdist setuptools xxhash
	touch $@

python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Tilewave needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; }

redis:
	@command -v valkey-server >/dev/null || command -v redis-server >/dev/null || \
		test -x $(REDIS)/bin/valkey-server || \
		micromamba create --quiet --yes --prefix $(CURDIR)/$(REDIS) --channel conda-forge valkey-server || \
		{ echo "The tests start Valkey or Redis. Install either, or micromamba to fetch one."; exit 1; }

java:
	@$(JAVA_VERSION) | grep -Eq 'version "(1[7-9]|[2-9][0-9])' || \
		{ echo "The tests start Spark, which needs Java 17 or later. Install it, or set JAVA_HOME."; exit 1; }

javac:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}javac" -version >/dev/null 2>&1 || \
		{ echo "The tests compile the Java export, and javac is absent. Install a JDK, or set JAVA_HOME."; exit 1; }
