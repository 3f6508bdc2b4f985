# Short names for the everyday commands. The build itself is CMakeLists.txt.

CMAKE_FLAGS ?=
JOBS := $(shell nproc)
SANITIZERS ?= address,undefined
SHARED ?= ../shared

# Python environments, made on first use. To use one that you have: make peers PEERS_ENV=/its/folder
TEST_ENV ?= .venv/test
LINT_ENV ?= .venv/lint
PEERS_ENV ?= .venv/peers
BENCH_ENV ?= .venv/bench
ready = $(patsubst %,%/ready,$(filter .venv/%,$(1)))

# Builds in folder $(1) with the options $(2).
build = cmake -S . -B $(1) -G Ninja $(2) $(CMAKE_FLAGS) && cmake --build $(1)
ctest = ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error
files = $(shell git ls-files $(foreach pattern,$(1),'$(pattern)'))

export PTERON_LIBRARY := $(CURDIR)/build/libpteron.so
export PYTHONPATH := $(CURDIR)/python

.PHONY: all everything demo test lint sanitize reduced peers conformance bench real-models clean

all:
	$(call build,build)

# With the C tests and the examples.
everything:
	$(call build,build,-DPTERON_TESTS=ON)

demo: all
	build/pteron run demo/shapes.pte demo/star.png --labels demo/labels.txt

test: everything $(call ready,$(TEST_ENV))
	$(call ctest,build)
	$(TEST_ENV)/bin/python -m pytest -q tests/python

lint: override CMAKE_FLAGS += -DPTERON_WERROR=ON
lint: everything $(call ready,$(LINT_ENV))
	@clang-format --dry-run --Werror $(call files,*.c *.h)
	shellcheck .ci/run $(call files,*.sh)
	$(LINT_ENV)/bin/ruff check
	$(LINT_ENV)/bin/ruff format --check $(call files,*.py)
	$(LINT_ENV)/bin/mypy $(filter-out tests/%,$(call files,*.py))
	$(LINT_ENV)/bin/python tools/check_layout.py
	$(LINT_ENV)/bin/python tools/operators.py --check
	run-clang-tidy -p build -quiet -j $(JOBS) '^$(CURDIR)/(cli|examples|src|tests)/'

sanitize:
	$(call build,build-asan,-DPTERON_TESTS=ON -DPTERON_SANITIZE=$(SANITIZERS))
	$(call ctest,build-asan)

# Links the command without Vulkan and without each importer in turn. It is not optimized, and
# gcc then warns of overflows on paths that cannot be taken.
reduced: override CMAKE_FLAGS += -DPTERON_WERROR=OFF
reduced:
	for part in PTE TFLITE COREML; do \
	  $(call build,build-reduced,-DCMAKE_BUILD_TYPE=None -DPTERON_VULKAN=OFF -DPTERON_PTE=ON \
	    -DPTERON_TFLITE=ON -DPTERON_COREML=ON -DPTERON_$$part=OFF) || exit; \
	done

# ExecuTorch's exporter looks for flatc on the PATH.
python = PATH="$(abspath $(1))/bin:$$PATH" python

peers: everything $(call ready,$(PEERS_ENV))
	$(call python,$(PEERS_ENV)) -m pytest -q tests/peers

conformance: everything $(call ready,$(TEST_ENV))
	$(TEST_ENV)/bin/python tools/conformance.py $(SHARED)

bench: all $(call ready,$(BENCH_ENV))
	$(call python,$(BENCH_ENV)) bench/zoo.py $(SHARED) --write

real-models: all $(call ready,$(PEERS_ENV))
	$(call python,$(PEERS_ENV)) bench/real_models.py --write

clean:
	rm -rf build build-asan build-reduced

.venv/test/ready .venv/lint/ready .venv/peers/ready: tests/requirements.txt
.venv/lint/ready: tools/requirements.txt
.venv/peers/ready: tests/peers/requirements.txt
.venv/bench/ready: bench/requirements.txt
.venv/%/ready:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile $(addprefix -r ,$^)
	touch $@
