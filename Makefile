PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Runs a program from tests/node/package.json, first fetching Node.js and the packages if need be.
NPX := $(BIN)/python -m tests.harness.node

.PHONY: dev test test-domain test-outside test-servers lint lint-js format manual pictures \
	schemas typescript-types bench chaos fuzz

# The whole system, with a sample agent that waits for your review.
dev: .venv/.runtime
	@exec $(BIN)/handrail dev --demo $(ARGS)

# Every test. For some: make test ARGS="deploy/tests -k doctor"
# Tests start hundreds of Python processes, which should not each compile the same files.
test test-domain: export PYTHONDONTWRITEBYTECODE =
test: .venv/.tests
	$(BIN)/python -m pytest $(or $(ARGS),-n 4 --dist worksteal)

# The tests that need no server, browser or other process.
# tests/sdk is left out because it imports three agent frameworks, which takes seconds.
test-domain: .venv/.tests
	$(BIN)/python -m pytest -m "domain and not slow" --ignore tests/sdk $(or $(ARGS),-n 2)

# Codex CLI, Gemini CLI and GitHub's OpenAPI documents, which take 800 MB from npm.
test-outside: .venv/.tests
	$(BIN)/python -m pytest tests/outside/coding_agents.py tests/outside/github_api.py

# Keeps PostgreSQL and RabbitMQ running, so that each pytest run need not start its own.
test-servers: .venv/.tests
	@exec $(BIN)/python -m tests.harness.infra

lint: .venv/.tests lint-js
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js: .venv/.tests
	$(NPX) biome check --error-on-warnings
	$(NPX) tsc -p services/review-service
	$(NPX) tsc

format: .venv/.tests
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(NPX) biome check --write

# The manual's reference of settings and commands, after a change to one.
manual: .venv/.tests
	$(BIN)/python -m tests.reference

# The manual's pictures. For every page at both sizes instead: make pictures EVERY_PAGE=/tmp/pages
pictures: .venv/.tests
	$(BIN)/python -m pytest services/review-service/tests/inbox/pictures.py

# Each service's schema.sql, after a new migration.
schemas: .venv/.tests
	$(BIN)/python -m tests.schema_files

# The TypeScript SDK's wire types, after a change to a route or a model that it uses.
typescript-types: .venv/.tests
	$(BIN)/python -m tests.typescript.wire_types

# Every benchmark. For one: make bench ARGS=gateway
bench: .venv/.benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

# Two replicas of each service under load and faults, then an independent check.
chaos: .venv/.tests
	$(BIN)/python -m tests.chaos $(ARGS)

# Each parser that we wrote, for 20 s. For one, longer: make fuzz ARGS="cel --seconds 600"
fuzz: .venv/.fuzz
	$(BIN)/python -m tests.fuzz $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Handrail needs Python 3.11 or later: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Handrail into .venv"
	@$(INSTALL) -e .
	@touch $@

.venv/.tests: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Handrail and its test tools into .venv"
	@$(INSTALL) -e ".[test]"
	@touch $@ .venv/.runtime

.venv/.fuzz: tests/fuzz/requirements.txt | .venv/.tests
	$(INSTALL) -r $<
	@touch $@

.venv/.benchmarks: $(wildcard benchmarks/*/requirements.txt) | .venv/.tests
	$(INSTALL) $(addprefix -r ,$^)
	@touch $@
