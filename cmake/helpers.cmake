# Stops the configuration if a header is missing, and names the Debian package that has it.
function(pteron_require_header header package)
  string(MAKE_C_IDENTIFIER "PTERON_INCLUDE_${header}" folder)
  find_path(${folder} ${header})
  if(NOT ${folder})
    message(FATAL_ERROR "${header} was not found. Install it (on Debian: ${package}).")
  endif()
  include_directories(SYSTEM ${${folder}})
endfunction()

# Adds the C files of folders under src/ to the library.
function(pteron_add_folders)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.c)
    target_sources(pteron_objects PRIVATE ${sources})
  endforeach()
endfunction()

# Has a release build optimize the C files that match patterns under src/ for size.
function(pteron_favour_size)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
  file(GLOB sources ${ARGN})
  if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT PTERON_SANITIZE)
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -Os)
  endif()
endfunction()
