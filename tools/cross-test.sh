#!/bin/bash
# Cross-compiles for Arm and tests the result under qemu-user: cross-test.sh quick|all [SHARED]
#
# The conformance cases are left out if SHARED, the folder that holds them, is not there. PYTHON names
# an interpreter that has numpy, and CMAKE_FLAGS is passed on to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."
depth=${1:?say quick or all}
shared=${2:-../shared}

# Installing another architecture's cmocka could upgrade this machine's C library to match its own,
# so the packages are only unpacked.
unpack_cmocka() (
    mkdir -p "$1/lists/partial"
    cd "$1"
    options=(-qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/lists")
    apt-get "${options[@]}" update
    apt-get "${options[@]}" download libcmocka0 libcmocka-dev
    for package in *.deb; do
        dpkg --extract "$package" .
    done
    rm -r lists ./*.deb
)

# build TRIPLE DEBIAN_ARCHITECTURE TARGET...
build() {
    triple=$1
    folder=$PWD/build-$2
    libraries=$folder/cmocka/usr/lib/$triple
    [ -d "$libraries" ] || unpack_cmocka "$folder/cmocka" "$2"
    # shellcheck disable=SC2086 # The flags are meant to be split into words.
    cmake -S . -B "$folder" -G Ninja --toolchain "cmake/$triple.cmake" -DPTERON_TESTS=ON \
        -DPTERON_VULKAN=OFF -DCMAKE_EXE_LINKER_FLAGS="-L$libraries -Wl,-rpath,$libraries" \
        ${CMAKE_FLAGS:-}
    cmake --build "$folder" --target pteron_command "${@:3}"
}

# use PROCESSOR KERNELS: emulates that processor from here on, and checks that it gets those kernels.
use() {
    echo "==== $triple on $1"
    qemu=("qemu-${triple%%-*}" -L "/usr/$triple" -cpu "$1")
    "${qemu[@]}" "$folder/pteron" devices | grep "CPU, $2 kernels"
}

run_tests() {
    "${qemu[@]}" "$folder/tests/c/$1" "${@:2}"
}

run_cases() {
    if [ ! -d "$shared/cases" ]; then
        echo "$shared/cases is not there, so these cases are left out: $*"
        return
    fi
    "${PYTHON:-python3}" "$shared/tools/check.py" "$@" --threads 2 --timeout 1800 \
        --known tests/known-exporter-faults.tsv \
        --cli "${qemu[*]} $folder/pteron"
}

# The emulated processor `max` can run every set of kernels, and the C tests take each in turn.
quick() {
    build aarch64-linux-gnu arm64 test_cpu_functions test_cpu_integers test_cpu_kernels
    use max neondot
    run_tests test_cpu_functions
    run_tests test_cpu_integers pointwise
    run_tests test_cpu_integers depthwise
    for family in 'int4 linear' conv depthwise; do
        run_tests test_cpu_kernels "$family"
    done
    run_cases seeds models
    use cortex-a53 neon
    run_cases models
    run_cases public -k 'kws|person_detect|025_uint8|int4'
}

all() {
    # qemu 7.2 cannot start a thread in a forked child, as test_cpu_device does.
    mapfile -t programs < <(basename -s .c tests/c/test_*.c | grep -v -e vulkan -e cpu_device)
    build aarch64-linux-gnu arm64 "${programs[@]}"
    use max neondot
    for program in "${programs[@]}"; do
        run_tests "$program"
    done
    run_cases seeds models public
    use cortex-a53 neon
    run_cases seeds models public

    build arm-linux-gnueabihf armhf "${programs[@]}"
    use cortex-a7 portable
    for program in "${programs[@]}"; do
        run_tests "$program"
    done
    run_cases seeds models public
}

"$depth"
