# Thin fronts for CMake.
#   make run     build, then run the quick benchmark on the best back end present
#   make test    build, then run every test
#   make         build the library, the command and its tools
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

.PHONY: all run test clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all:
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS) --target towpath_tools

run: all
	$(BUILD)/bin/towpath bench --quick

test:
	cmake -S . -B $(BUILD) -DPython_EXECUTABLE="$$(tests/prepare-python $(BUILD)/venv)" $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure $(CTEST_FLAGS)

clean:
	rm -rf $(BUILD)
