# Builds with Debian's gcc against an older C library, for tools/build-wheels.sh. The environment
# names the processor in WHEEL_PROCESSOR, and the folder of conda-forge's sysroots in WHEEL_SYSROOTS.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $ENV{WHEEL_PROCESSOR})
set(CMAKE_C_COMPILER ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu-gcc)
set(CMAKE_SYSROOT $ENV{WHEEL_SYSROOTS}/${CMAKE_SYSTEM_PROCESSOR}-conda-linux-gnu/sysroot)

# Debian's gcc would look in its own C library's folders before the sysroot's.
set(CMAKE_C_FLAGS_INIT "-isystem ${CMAKE_SYSROOT}/usr/include -B ${CMAKE_SYSROOT}/usr/lib64")
