# Each target sets up the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Some of the pinned versions need Python 3.11, so on 3.10 pip chooses.
PINS := $(shell $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' && \
	echo requirements/constraints.txt)
INSTALL := $(BIN)/python -m pip install --quiet $(addprefix --constraint ,$(PINS))
KERNEL := $(wildcard src/tabcollate/kernels/cpp/*)
FUZZ_SECONDS ?= 600

MATRIX := $(addprefix test-,oldest newest demo stable-abi free-threaded clang aarch64 cross workflow)

.PHONY: demo test test-ray test-core test-python test-loops lint docs bench fuzz sanitize \
	test-release setup matrix test-install $(MATRIX)

demo: $(VENV)/.package
	@$(BIN)/python examples/train_with_ray.py

# The three parts can run side by side, with `make -j2 test`.
test: test-ray test-core test-python

test-ray: setup
	$(BIN)/python -m pytest -m ray

test-core: setup
	$(BIN)/python -m pytest -m "not ray and not loops"

# Every training loop. `make test` has only the quickest of each kind.
test-loops: setup
	$(BIN)/python -m pytest tests/loading/test_loops.py

# All that runs in this process, again on the Python backend.
test-python: setup
	TABCOLLATE_BACKEND=python $(BIN)/python -m pytest -m "not ray and not slow" \
		--ignore tests/nested --ignore tests/kernels/test_parser.py --ignore tests/kernels/test_fuzzers.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build

# The last release, built from its commit, to compare results with.
RELEASE := 038c764

build/$(RELEASE)/tabcollate: | setup
	rm -rf build/$(RELEASE)* && mkdir -p build/$(RELEASE)-source
	git archive $(RELEASE) | tar -x -C build/$(RELEASE)-source
	$(INSTALL) --no-deps --target build/$(RELEASE) build/$(RELEASE)-source

bench: build/$(RELEASE)/tabcollate
	TABCOLLATE_RELEASE=build/$(RELEASE) $(BIN)/python -m benchmarks $(SECTIONS) --chart docs/performance.png

setup: $(VENV)/.tools

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.package: pyproject.toml setup.py requirements/constraints.txt $(KERNEL) | $(BIN)/python
	$(INSTALL) --editable ".[ray,pandas]" scikit-learn
	touch $@

$(VENV)/.tools: requirements/dev.txt requirements/peers.txt $(VENV)/.package
	$(INSTALL) --requirement requirements/dev.txt
	$(INSTALL) --no-deps --requirement requirements/peers.txt
	touch $@

# A copy of the package whose kernel has ASan and UBSan. This needs GCC on Linux.
SANITIZED := build/sanitized
UNDER_SANITIZERS = PYTHONPATH=$(SANITIZED) PYTHONMALLOC=malloc TABCOLLATE_BACKEND=native \
	ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$(shell $(CXX) -print-file-name=libasan.so) $(shell $(CXX) -print-file-name=libstdc++.so)"

$(SANITIZED)/.built: $(shell find src/tabcollate -name '*.py') $(KERNEL) | setup
	rm -rf $(SANITIZED) && mkdir -p $(SANITIZED) && cp -R src/tabcollate $(SANITIZED)
	$(CXX) -std=c++17 -O1 -g -Wall -Wextra -Werror -ffp-contract=off -pthread -shared -fPIC \
		-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
		-DPy_LIMITED_API=0x030B0000 $(filter %.cpp,$(KERNEL)) \
		-isystem "$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
		-o $(SANITIZED)/tabcollate/kernels/_native.abi3.so
	$(UNDER_SANITIZERS) $(BIN)/python -c \
		'from tabcollate.kernels import _native; assert "sanitized" in _native.__file__'
	touch $@

# A child that is forked beside other threads can inherit ASan's allocator locked, and hang. So tests
# that start a DataLoader are marked slow, and the test of forking has a process of its own.
sanitize: $(SANITIZED)/.built
	$(UNDER_SANITIZERS) $(BIN)/python -m pytest --capture=sys -m "not slow and not ray" \
		tests/kernels tests/sources tests/codecs tests/steps tests/recipes tests/engine \
		tests/test_collator.py --ignore tests/engine/test_threads.py
	$(UNDER_SANITIZERS) $(BIN)/python -m pytest --capture=sys tests/engine/test_threads.py

fuzz: $(SANITIZED)/.built
	$(UNDER_SANITIZERS) $(BIN)/python tests/kernels/fuzz.py $(FUZZ_SECONDS)

test-release: build/$(RELEASE)/tabcollate
	TABCOLLATE_RELEASE=build/$(RELEASE) $(BIN)/python -m pytest tests/release/test_same_results.py

test-install:
	PYTHON=$(PYTHON) PIP_CONSTRAINT=$(abspath $(PINS)) bash tests/install.sh

matrix: $(MATRIX) test-install

test-stable-abi test-clang test-aarch64: setup

$(MATRIX): test-%:
	VENV=$(VENV) bash tests/matrix.sh $* $(PYTEST_ARGS)
