#!/bin/sh
# wheel.sh FOLDER SYSROOT: installs the Python package in each way that its users do, and tries it outside the
# checkout. It leaves the wheel in FOLDER/dist, linked against the glibc 2.28 in SYSROOT. It needs the network,
# auditwheel, and the compiler for AMD's kernels.
set -eu
unset PYTHONPATH
source=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$1"
cd "$1"
rm -rf dist plain repository environment
python3 -m venv environment
pip="environment/bin/pip --quiet --disable-pip-version-check"
towpath=environment/bin/towpath

try_installed() {
    environment/bin/python -I -c "
import pathlib, towpath
result = bytearray(3)
towpath.copy(result, towpath.to(b'abc', None)[::-1])
assert result == b'cba'
package = pathlib.Path(towpath.__file__).parent
assert package.is_relative_to('$PWD/environment') and (package / 'py.typed').exists()
assert [str(path) for path in package.rglob('libtowpath.so*')] == [towpath.get_library()]
assert pathlib.Path(towpath.get_include(), 'towpath.h').exists()"
    $towpath sim --check -- $towpath selftest >/dev/null
    $towpath sim --devices 3 -- environment/bin/python -c "import towpath; assert towpath.peer_access(0, 2)"
    # The checker's own library is there, and the command finds NVIDIA's among the installed packages.
    if $towpath info | grep check-cuda | grep -w missing; then
        exit 1
    fi
    $towpath check -- environment/bin/python -c "import os; print(os.environ['TOWPATH_SANITIZER_LIBRARY'])" 2>&1 |
        grep -q "^$(pwd -P)/environment/.*/libsanitizer-public.so"
}

echo "A wheel, built from the folder"
CFLAGS="--sysroot=$2 -B$2/usr/lib64" LDFLAGS="-L$2/usr/lib64 -L$2/lib64" $pip wheel --no-deps --wheel-dir plain "$source"
auditwheel repair --plat "manylinux_2_28_$(uname -m)" --only-plat --wheel-dir dist plain/towpath-*-cp311-abi3-*.whl
$pip install dist/*.whl
try_installed
if $towpath info | grep -w missing; then
    exit 1
fi

echo "From git, with no CUDA toolkit and no optional compiler"
$pip uninstall --yes towpath
mkdir repository
(cd "$source" && git ls-files -z | xargs -0 cp --parents --target-directory "$OLDPWD/repository")
git -C repository init -q
git -C repository add .
git -C repository -c user.name=test -c user.email=test@example.invalid commit -qm Snapshot
$pip install --config-settings cmake.define.TOWPATH_NVCC=OFF --config-settings cmake.define.TOWPATH_CLANG=OFF \
    "git+file://$PWD/repository"
try_installed
[ "$($towpath info | grep -cw missing)" = 1 ]
