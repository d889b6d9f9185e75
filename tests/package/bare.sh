#!/bin/bash
# bare.sh FOLDER: runs the README's two commands on a copy of the checkout, as on a machine that has only what the
# README asks for. Every optional tool, library and variable is hidden. Python's packages are not: the test command
# installs those itself, so it is given the settings for that.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
rm -rf "$1"
mkdir -p "$1/bin" "$1/home" "$1/towpath"
cd "$1"
(cd "$source" && git ls-files -z | xargs -0 cp --parents --target-directory "$OLDPWD/towpath")

for tool in ar as awk basename cat cc cmake cmp cp ctest cut dirname env false find grep head id ld ln ls make mkdir \
    mktemp mv nproc ranlib readlink rm sed sh sleep sort tail timeout tr true uname wc xargs; do
    ln -s "$(PATH=/usr/bin:/bin; type -P $tool)" bin/
done
ln -s "$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')" bin/python3

# CMake looks in the system's folders whatever the PATH is. This file confines its searches.
cat >hide.cmake <<END
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
set(CMAKE_IGNORE_PREFIX_PATH /usr/local/cuda /opt/rocm)
set(CMAKE_IGNORE_PATH /usr/local/cuda /usr/local/cuda/bin /usr/local/cuda/include)
END
python3 -m pip config list | sed -n "s/^global[.]\([^=]*\)='\(.*\)'$/\1 = \2/p" | sed '1i [global]' >home/pip.conf
mapfile -t network < <(env | grep -iE '^(PIP_[A-Z_]*|(https?|no)_proxy|SSL_CERT_FILE)=' || true)
bare() {
    env -i PIP_CONFIG_FILE="$PWD/home/pip.conf" "${network[@]}" HOME="$PWD/home" PATH="$PWD/bin" \
        CMAKE_TOOLCHAIN_FILE="$PWD/hide.cmake" TOWPATH_TEST_SCALE=0.2 make -C towpath "$@"
}

bare run >run.log 2>&1 || { tail -40 run.log && exit 1; }
if grep -E '^TOWPATH_(NVCC|CLANG|SANITIZER_INCLUDE):.*=/' towpath/build/CMakeCache.txt; then
    echo "That tool should have been hidden."
    exit 1
fi
bare test >test.log 2>&1 || { grep -vE 'Start +[0-9]+:|Passed|Skipped|Built|Building|Linking' test.log | tail -100 && exit 1; }
grep 'tests passed' test.log
