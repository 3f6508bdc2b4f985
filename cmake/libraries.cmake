# The libraries, all made of pteron_objects. Apps get `pteron` and `pteron_archive`.

# The command, the tests and the fuzzers link this one, in which the internals can be reached.
add_library(pteron_static STATIC)
target_link_libraries(pteron_static PUBLIC pteron_objects)
set_target_properties(pteron_static PROPERTIES OUTPUT_NAME pteron_internals)

add_library(pteron SHARED $<TARGET_OBJECTS:pteron_objects>)
target_link_libraries(pteron PRIVATE ${system_libraries})
if(NOT SKBUILD) # A wheel cannot hold the links.
  set_target_properties(pteron PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()

# Unwind tables would be a tenth of the library, so a stack trace through it needs another build
# type. Packed relocations need glibc 2.36.
if(PTERON_IS_RELEASE AND CMAKE_EXECUTABLE_FORMAT STREQUAL ELF)
  target_compile_options(pteron_objects PRIVATE -ffunction-sections -fdata-sections
                         -fno-asynchronous-unwind-tables -fno-unwind-tables)
  target_link_options(pteron PRIVATE LINKER:--gc-sections)
  check_symbol_exists(DT_RELR elf.h PTERON_CAN_PACK_RELOCATIONS)
  if(PTERON_CAN_PACK_RELOCATIONS AND NOT ANDROID)
    target_link_options(pteron PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endif()

# An archive's hidden symbols can still clash with an app's. With ELF, linking its objects into one
# lets them be made local.
if(CMAKE_EXECUTABLE_FORMAT STREQUAL ELF AND CMAKE_OBJCOPY)
  set(whole ${PROJECT_BINARY_DIR}/pteron.o)
  add_custom_command(
    OUTPUT ${whole}
    COMMAND ${CMAKE_LINKER} -r -o ${whole} $<TARGET_OBJECTS:pteron_objects>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
    DEPENDS pteron_objects $<TARGET_OBJECTS:pteron_objects>
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(pteron_archive STATIC ${whole})
else()
  add_library(pteron_archive STATIC $<TARGET_OBJECTS:pteron_objects>)
endif()
target_link_libraries(pteron_archive INTERFACE ${system_libraries})
set_target_properties(pteron_archive PROPERTIES OUTPUT_NAME pteron EXPORT_NAME static
                      LINKER_LANGUAGE C)

foreach(library pteron pteron_archive)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  if(PTERON_HAS_VULKAN)
    target_include_directories(${library} SYSTEM INTERFACE $<BUILD_INTERFACE:${PTERON_BORROWED}>)
  endif()
endforeach()
add_library(pteron::pteron ALIAS pteron)
add_library(pteron::static ALIAS pteron_archive)
