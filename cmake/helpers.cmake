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
