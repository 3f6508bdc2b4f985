cmake_minimum_required(VERSION 3.21)
project(pteron VERSION 0.1.0 LANGUAGES C)

option(PTERON_PTE "Read ExecuTorch programs" ON)
option(PTERON_TFLITE "Read .tflite files" ON)
option(PTERON_COREML "Read Core ML models and payloads" ON)
option(PTERON_VULKAN "Build the Vulkan back end, if there is a shader compiler" ON)
option(PTERON_COMMAND "Build the pteron command" ON)
option(PTERON_TESTS "Build the C tests and the examples" OFF)
option(PTERON_FUZZ "Build the fuzz targets with libFuzzer, which needs clang" OFF)
option(PTERON_WERROR "Treat warnings as errors" OFF)
set(PTERON_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT PTERON_SANITIZE)
  set(PTERON_IS_RELEASE ON)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(CheckSymbolExists)
include(cmake/helpers.cmake)
add_compile_definitions(_XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
                    $<$<BOOL:${PTERON_WERROR}>:-Werror>)
if(MINGW)
  # gcc cannot align this system's stack beyond 16 bytes, and yet spills vectors as if it could.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
  add_link_options(-static)
endif()
if(PTERON_SANITIZE)
  add_compile_definitions(PT_SANITIZE)
  add_compile_options(-fsanitize=${PTERON_SANITIZE} -fno-sanitize-recover=all -g -O1)
  add_link_options(-fsanitize=${PTERON_SANITIZE})
endif()
if(PTERON_FUZZ)
  # Edges alone: tracing every comparison would cost most of the time, in bounds checks.
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
endif()

find_package(Threads REQUIRED)
pteron_require_header(xxhash.h libxxhash-dev)

# Compiled once, for all the libraries.
add_library(pteron_objects OBJECT)
target_include_directories(pteron_objects PUBLIC include PRIVATE src)
set(system_libraries m Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(pteron_objects PUBLIC ${system_libraries})
if(WIN32)
  target_compile_definitions(pteron_objects PRIVATE PTERON_EXPORTS)
  pteron_add_folders(base/windows)
else()
  pteron_add_folders(base/posix)
endif()
pteron_add_folders(base graph graph/ops passes plan runtime format format/wire)

# Each part adds its own sources, and defines its PT_WITH_ macro if it is built.
file(GLOB parts CONFIGURE_DEPENDS src/*/part.cmake src/format/*/part.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

# What goes through a model's nodes, and never through its elements.
pteron_favour_size(format/*.c format/*/*.c format/*/*/*.c passes/*.c plan/*.c runtime/*.c
                   vulkan/kernels/*.c)
foreach(name emit graph print scalar shape verify ops/control ops/item ops/rules ops/view)
  pteron_favour_size(graph/${name}.c)
endforeach()

include(cmake/libraries.cmake)

if(PTERON_COMMAND)
  add_subdirectory(cli)
endif()

if(PTERON_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  add_subdirectory(tests/apps)
  add_subdirectory(examples)
endif()

if(PTERON_TESTS OR PTERON_FUZZ)
  add_subdirectory(fuzz)
endif()

include(cmake/install.cmake)
