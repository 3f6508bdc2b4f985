# Cross-compiles for macOS with `zig cc`, which shows that the sources build there.
# ZIG, in the environment, names the program, and MACOS_PROCESSOR is aarch64 or x86_64.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR $ENV{MACOS_PROCESSOR})
set(CMAKE_C_COMPILER $ENV{ZIG} cc --target=${CMAKE_SYSTEM_PROCESSOR}-macos)
set(CMAKE_C_ARCHIVE_CREATE "$ENV{ZIG} ar qcs <TARGET> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "")
set(CMAKE_INSTALL_NAME_TOOL true) # Only installing needs it.
