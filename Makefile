# Thin fronts for CMake.
#   make run        build, then run the quick benchmark on the best back end present
#   make test       build, then run the tests
#   make test-long  build, then run the few long tests that `make test` leaves out, none of which needs a GPU
#   make            build the library, the command and its tools
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

.PHONY: all run test test-long clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all:
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS) --target towpath_tools

run: all
	$(BUILD)/bin/towpath bench --quick

test: LABELS = --label-exclude long
test-long: LABELS = --label-regex long
test test-long:
	cmake -S . -B $(BUILD) -DPython_EXECUTABLE="$$(tests/prepare-python $(BUILD)/venv)" $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure $(LABELS) $(CTEST_FLAGS)

clean:
	rm -rf $(BUILD)
