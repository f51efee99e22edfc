# Each target sets up what it needs in .venv. It takes Python 3.11+, make and a C compiler.
PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
C_FILES := $(wildcard native/*.h native/*/*.[ch] native/*/*.cpp)

.PHONY: matrix quick test lint format docs bench soak clean

matrix: .venv/.product
	$(BIN)/crash-harness run -n auto

# These tests download nothing, need no tool but a C and a C++ compiler, and take under a minute on two cores.
QUICK := tests/test_properties.py tests/spec/test_files.py tests/cli/test_terminal.py tests/project/test_imports.py \
	tests/runtimes/test_own_folders.py tests/system/test_host.py tests/project/test_reference.py \
	$(addprefix tests/judge/test_,gate.py statistics.py) \
	$(addprefix tests/diagnose/test_,names.py specimens.py witnesses.py) \
	$(addprefix tests/diagnose/logs/test_,log_formats.py triage_damage.py triage_excerpts.py triage_formats.py)

quick: .venv/.tools
	$(BIN)/pytest -n auto --dist worksteal $(QUICK)

test: .venv/.tools
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/lint-imports --no-cache

format: .venv/.tools
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(C_FILES)

docs: .venv/.product
	$(BIN)/python -m tools.reference

bench: .venv/.peers
	$(BIN)/python -m benchmarks.compare

soak: .venv/.product
	$(BIN)/python -m benchmarks.soak

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/.product: pyproject.toml $(wildcard native/recorder/* native/watcher/* native/mach/* native/insertion/* native/guard/* native/no_memory/* native/checkers/* native/helper/* native/warden/* native/informer/* native/scheduler/* native/cpuinfo/* native/*.h native/specimens/faults.* native/specimens/proof.c) native/build_hook.py | $(BIN)/uv
	$(UV) --reinstall-package crash-harness --editable '.[forked]'
	@touch $@

.venv/.tools: .venv/.product
	$(UV) --group dev
	@touch $@

.venv/.peers: .venv/.product
	$(UV) --group bench
	@touch $@

clean:
	rm -rf .venv build dist native/specimens/build harness/crash_harness/system/*.so harness/crash_harness/system/crash-*
