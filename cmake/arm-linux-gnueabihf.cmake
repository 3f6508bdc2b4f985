# Cross-compiles for 32-bit Arm Linux, ARMv7 and later. It gets the portable kernels.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(triple arm-linux-gnueabihf)
include(${CMAKE_CURRENT_LIST_DIR}/cross.cmake)
