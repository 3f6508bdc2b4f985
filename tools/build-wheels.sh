#!/bin/bash
# Leaves an sdist in dist/, and a wheel made from it for each processor that is named:
#
#     build-wheels.sh x86_64 aarch64
#
# The wheels have every Vulkan tier and need glibc 2.28. This needs micromamba, and on the PATH what
# tools/requirements-packages.txt lists and Debian's gcc for each processor.
set -euo pipefail
cd "$(dirname "$0")/.."
glibc=2.28

export VULKAN_SDK=${VULKAN_SDK:-$PWD/.venv/vulkan} WHEEL_SYSROOTS=$PWD/.venv/sysroots
tools/install-vulkan.sh "$VULKAN_SDK"
[ -d "$WHEEL_SYSROOTS" ] ||
    micromamba create --yes --quiet --prefix "$WHEEL_SYSROOTS" --override-channels \
        --channel conda-forge "sysroot_linux-64=$glibc" "sysroot_linux-aarch64=$glibc"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
rm -rf dist
python -m build --sdist --outdir dist
tar --extract --file dist/*.tar.gz --directory "$work" --strip-components 1

# These are compiled into a wheel, and their licences ask to go with it.
for library in jsmn stb xxhash; do
    cp "/usr/share/doc/lib$library-dev/copyright" "$work/LICENSE.$library"
done

for processor in "$@"; do
    WHEEL_PROCESSOR=$processor _PYTHON_HOST_PLATFORM=linux-$processor \
        CMAKE_TOOLCHAIN_FILE=$work/cmake/manylinux.cmake CMAKE_ARGS=${CMAKE_FLAGS:-} \
        python -m build --wheel --outdir "$work/$processor" "$work"

    # This tags the wheel with the oldest C library that it can run on.
    auditwheel repair --wheel-dir dist "$work/$processor"/*.whl
done
