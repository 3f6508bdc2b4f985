# Short names for the everyday commands. The build itself is CMakeLists.txt.

CMAKE_FLAGS ?=
JOBS := $(shell nproc)
SANITIZERS ?= address,undefined
SHARED ?= ../shared
FUZZ_SECONDS ?= 1200
WHEELS ?= x86_64 aarch64
WINDOWS_BUILD_TYPE ?= Release

# Python environments, made on first use. To use one that you have: make peers PEERS_ENV=/its/folder
TEST_ENV ?= .venv/test
LINT_ENV ?= .venv/lint
PEERS_ENV ?= .venv/peers
BENCH_ENV ?= .venv/bench
PACKAGES_ENV ?= .venv/packages
ready = $(patsubst %,%/ready,$(filter .venv/%,$(1)))

# Builds in folder $(1) with the options $(2).
build = cmake -S . -B $(1) -G Ninja $(2) $(CMAKE_FLAGS) && cmake --build $(1)
ctest = ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error
apps = PTERON_APPS=$(1) $(pytest) tests/python/test_apps.py -k '$(2)'
pytest = $(TEST_ENV)/bin/python -m pytest -q
files = $(shell git ls-files $(foreach pattern,$(1),'$(pattern)'))

# Fails if the library in folder $(1) has more than $(2) bytes once it is stripped.
fits = strip -o $(1)/stripped.so $(1)/libpteron.so && wc -c $(1)/stripped.so && \
  test "$$(wc -c < $(1)/stripped.so)" -le $(2)

export PTERON_LIBRARY := $(CURDIR)/build/libpteron.so
export PYTHONPATH := $(CURDIR)/python

.PHONY: all everything demo test lint corpus sanitize races fuzz damage reduced tiers arm arm-all \
  windows macos wheels peers conformance vulkan-conformance bench real-models clean

all:
	$(call build,build)

# With the C tests and the examples.
everything:
	$(call build,build,-DPTERON_TESTS=ON)

demo: all
	build/pteron run demo/shapes.pte demo/star.png --labels demo/labels.txt

test: everything $(call ready,$(TEST_ENV))
	$(call ctest,build)
	$(pytest) tests/python

lint: override CMAKE_FLAGS += -DPTERON_WERROR=ON
lint: everything $(call ready,$(LINT_ENV))
	@clang-format --dry-run --Werror $(call files,*.c *.h)
	shellcheck .ci/run $(call files,*.sh)
	$(LINT_ENV)/bin/ruff check
	$(LINT_ENV)/bin/ruff format --check $(call files,*.py)
	$(LINT_ENV)/bin/mypy $(filter-out tests/%,$(call files,*.py))
	$(LINT_ENV)/bin/python tools/check_layout.py
	$(LINT_ENV)/bin/python tools/operators.py --check
	run-clang-tidy -p build -quiet -j $(JOBS) '^$(CURDIR)/(cli|examples|fuzz|src|tests)/'

# The fuzz targets' seeds: the small models that the importers' tests write, less their own mutants.
CORPUS_TESTS := aten coreml* limits mps pte_* tflite_* vulkan_payload xnnpack
corpus: everything $(call ready,$(TEST_ENV))
	rm -rf build/corpus
	PYTHONPATH=fuzz:python $(pytest) -p record --corpus=build/corpus \
	  $(CORPUS_TESTS:%=tests/python/test_%.py) -k 'not (damage_ or damaged_byte or pays or 4_gb)'

# The two tests that it leaves out are about shaders, which no sanitizer sees.
sanitize: corpus
	$(call build,build-asan,-DPTERON_TESTS=ON -DPTERON_SANITIZE=$(SANITIZERS))
	$(call ctest,build-asan) --exclude-regex 'vulkan_(functions|tiers)'
	$(call apps,build-asan,not vulkan and not sixteen and not demo)
	for seeds in build/corpus/*; do \
	  build-asan/fuzz/fuzz_$${seeds##*/} $$seeds/* 2> build-asan/replay.log || \
	    { grep -v '^build/corpus/' -B 1 build-asan/replay.log; exit 1; }; \
	done

races: everything $(call ready,$(TEST_ENV))
	$(call build,build-tsan,-DPTERON_TESTS=ON -DPTERON_VULKAN=OFF -DPTERON_SANITIZE=thread) \
	  -t app_threads
	$(call apps,build-tsan,threads and not vulkan and not sixteen and not same)

# Needs the packages clang, libclang-rt-14-dev and llvm. The peers' tests add a seed for each operator.
CLANG := -DCMAKE_C_COMPILER=clang -DPTERON_VULKAN=OFF
fuzz: corpus $(call ready,$(PEERS_ENV))
	export PYTHONPATH=fuzz:python && $(call python,$(PEERS_ENV)) -m pytest -q -p record \
	  --corpus=build/corpus $(patsubst %,tests/peers/test_%.py,aten coreml_operations tflite_builtins)
	$(call build,build-fuzz,$(CLANG) -DPTERON_FUZZ=ON -DPTERON_SANITIZE=$(SANITIZERS)) -t fuzz_targets
	$(call build,build-coverage,$(CLANG) -DPTERON_TESTS=ON -DCMAKE_BUILD_TYPE=None \
	  -DCMAKE_C_FLAGS='-fprofile-instr-generate -fcoverage-mapping') -t fuzz_targets
	$(TEST_ENV)/bin/python fuzz/run.py --seconds $(FUZZ_SECONDS)

damage: all
	python3 tools/damage.py $(SHARED)/models

# The smallest library, and then the command with each other importer alone, unoptimized.
reduced:
	$(call build,build-reduced,$(call alone,PTE))
	$(call fits,build-reduced,1200000)
	build-reduced/pteron run demo/shapes.pte demo/star.png --labels demo/labels.txt | grep '1. star'
	$(call build,build-alone,$(call alone,TFLITE) -DCMAKE_BUILD_TYPE=None)
	$(call build,build-alone,$(call alone,COREML) -DCMAKE_BUILD_TYPE=None)
alone = -DPTERON_VULKAN=OFF -DPTERON_PTE=OFF -DPTERON_TFLITE=OFF -DPTERON_COREML=OFF -DPTERON_$(1)=ON

# These need the packages that docs/arm.md lists.
arm arm-all: $(call ready,$(TEST_ENV))
	PYTHON=$(TEST_ENV)/bin/python CMAKE_FLAGS='$(CMAKE_FLAGS)' \
	  tools/cross-test.sh $(if $(filter arm,$@),quick,all) $(SHARED)

# The matrix tiers need newer tools than Debian 12's, and micromamba to install them.
NEW_VULKAN ?= $(CURDIR)/.venv/vulkan
tiers: export VULKAN_SDK := $(NEW_VULKAN)
tiers: export VK_DRIVER_FILES := $(NEW_VULKAN)/share/vulkan/icd.d
tiers: export VK_LAYER_PATH := $(NEW_VULKAN)/share/vulkan/explicit_layer.d
tiers: export VK_LAYER_MESSAGE_ID_FILTER := VALIDATION-SETTINGS
tiers:
	tools/install-vulkan.sh $(NEW_VULKAN)
	$(call build,build-tiers,-DPTERON_TESTS=ON) -t libpteron.so pteron_command test_vulkan_tiers \
	  test_vulkan_direct
	$(call fits,build-tiers,2500000)
	build-tiers/pteron devices | grep 'khr tier'
	build-tiers/tests/c/test_vulkan_tiers
	build-tiers/tests/c/test_vulkan_direct

# ExecuTorch's exporter looks for flatc on the PATH.
python = PATH="$(abspath $(1))/bin:$$PATH" python

# docs/installing.md lists the packages that these three need.
windows: all $(call ready,$(TEST_ENV))
	$(call build,build-windows,--toolchain cmake/x86_64-w64-mingw32.cmake \
	  -DCMAKE_BUILD_TYPE=$(WINDOWS_BUILD_TYPE))
	$(pytest) tests/packages/test_windows.py

macos: export MACOS_PROCESSOR ?= aarch64
macos: export ZIG := $(abspath $(PACKAGES_ENV))/bin/python-zig
macos: $(call ready,$(PACKAGES_ENV))
	$(call build,build-macos-$(MACOS_PROCESSOR),--toolchain cmake/zig-macos.cmake \
	  -DCMAKE_BUILD_TYPE=None)

wheels: $(call ready,$(PACKAGES_ENV) $(TEST_ENV))
	PATH="$(abspath $(PACKAGES_ENV))/bin:$$PATH" CMAKE_FLAGS='$(CMAKE_FLAGS)' \
	  tools/build-wheels.sh $(WHEELS)
	WHEELS='$(WHEELS)' $(pytest) tests/packages/test_wheels.py

peers: everything $(call ready,$(PEERS_ENV))
	$(call python,$(PEERS_ENV)) -m pytest -q tests/peers

conformance: everything $(call ready,$(TEST_ENV))
	$(TEST_ENV)/bin/python tools/conformance.py $(SHARED)

vulkan-conformance: everything $(call ready,$(TEST_ENV))
	$(TEST_ENV)/bin/python tools/conformance.py $(SHARED) tests/conformance-vulkan.txt

bench: all $(call ready,$(BENCH_ENV))
	$(call python,$(BENCH_ENV)) bench/zoo.py $(SHARED) --write
	$(call python,$(BENCH_ENV)) bench/start_up.py --write

real-models: all $(call ready,$(PEERS_ENV))
	$(call python,$(PEERS_ENV)) bench/real_models.py --write

clean:
	rm -rf build build-*/ dist

.venv/test/ready .venv/lint/ready .venv/peers/ready: tests/requirements.txt
.venv/lint/ready: tools/requirements.txt
.venv/peers/ready: tests/peers/requirements.txt
.venv/bench/ready: bench/requirements.txt
.venv/packages/ready: tools/requirements-packages.txt
.venv/%/ready:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile $(addprefix -r ,$^)
	touch $@
