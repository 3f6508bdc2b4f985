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
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/helpers.cmake)
add_compile_definitions(_XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno
                    $<$<BOOL:${PTERON_WERROR}>:-Werror>)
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

# Compiled once, for both libraries. The C tests link the static one, to reach the internals.
add_library(pteron_objects OBJECT)
target_include_directories(pteron_objects PUBLIC include PRIVATE src)
target_link_libraries(pteron_objects PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})
pteron_add_folders(base graph graph/ops passes plan runtime format format/wire)

# Each part adds its own sources, and defines its PT_WITH_ macro if it is built.
file(GLOB parts CONFIGURE_DEPENDS src/*/part.cmake src/format/*/part.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

add_library(pteron SHARED)
add_library(pteron_static STATIC)
target_link_libraries(pteron PUBLIC pteron_objects)
target_link_libraries(pteron_static PUBLIC pteron_objects)
set_target_properties(pteron_static PROPERTIES OUTPUT_NAME pteron)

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

# A wheel has the library inside the package, and the command on the PATH.
if(SKBUILD)
  install(TARGETS pteron LIBRARY DESTINATION pteron)
  if(PTERON_COMMAND)
    install(TARGETS pteron_command RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  endif()
endif()
