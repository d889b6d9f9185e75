#!/bin/sh
# The example project builds against the installed package. Its CTest finds the bug with no GPU, and passes the cure.
. "$SOURCE/tests/package/common.sh"
need "$NVCC"

DESTDIR='' "$CMAKE" --install "$BUILD" --prefix "$scratch/prefix" >/dev/null
cd "$scratch"
"$CMAKE" -S "$SOURCE/examples/device_buffer" -B built -DCMAKE_PREFIX_PATH="$scratch/prefix" -DCMAKE_CUDA_COMPILER="$NVCC" >/dev/null
"$CMAKE" --build built
unset TOWPATH_BACKEND
"$CTEST" --test-dir built --output-on-failure --no-tests=error --tests-regex on_towpath
"$CTEST" --test-dir built --output-on-failure --tests-regex by_hand >found && fail "the bug was not found"
cat found
grep -q 'freed-in-use.*add_frame' found || fail "the report does not name the kernel that still reads the frame"
