# Headers that serve any target are the build machine's own, and may lie among those of its C
# library. So the compiler is shown a folder of links, and not the folders that they lead to.
set(PTERON_BORROWED ${PROJECT_BINARY_DIR}/borrowed)
include_directories(SYSTEM ${PTERON_BORROWED})

function(pteron_find_header folder header)
  find_path(${folder} ${header} ${ARGN} PATHS /usr/include NO_CMAKE_FIND_ROOT_PATH)
endfunction()

function(pteron_borrow folder name)
  get_filename_component(parent ${PTERON_BORROWED}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${folder}/${name} ${PTERON_BORROWED}/${name} SYMBOLIC)
endfunction()

# Stops the configuration if a header is missing, and names the Debian package that has it.
function(pteron_require_header header package)
  string(MAKE_C_IDENTIFIER "PTERON_INCLUDE_${header}" folder)
  pteron_find_header(${folder} ${header})
  if(NOT ${folder})
    message(FATAL_ERROR "${header} was not found. Install it (on Debian: ${package}), "
                        "or name the folder that holds it in CMAKE_INCLUDE_PATH.")
  endif()
  pteron_borrow(${${folder}} ${header})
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
  if(PTERON_IS_RELEASE)
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -Os)
  endif()
endfunction()
