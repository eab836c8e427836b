# `make demo` and `make test` need only Python 3.11 or later; the tests also need Java 17 or later, for Spark.
PYTHON ?= python3
DEMO := .venv-demo
DEV := .venv
# Installing skips bytecode, so the first import must be free to keep it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint java python

demo: $(DEMO)/installed
	$(DEMO)/bin/tilewave demo out/demo

test: java lint
	$(DEV)/bin/pytest -n 2 --dist loadfile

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
		-e '.[spark,s3,sklearn,torch,plot,dev]'
	touch $@

python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Tilewave needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; }

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])' || \
		{ echo "The tests start Spark, which needs Java 17 or later. Install it, or set JAVA_HOME."; exit 1; }
