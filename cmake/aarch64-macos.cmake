# Compiles for macOS with Zig's C compiler, which ZIG names, to check the source against its headers:
#     ZIG=/its/path cmake -B build-macos --toolchain cmake/aarch64-macos.cmake
# The header-only packages are the build machine's own.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER $ENV{ZIG} cc -target aarch64-macos)
set(CMAKE_C_FLAGS_INIT "-idirafter /usr/include")
set(CMAKE_INCLUDE_PATH /usr/include)
set(CMAKE_INSTALL_NAME_TOOL true) # Nothing is installed from here.
