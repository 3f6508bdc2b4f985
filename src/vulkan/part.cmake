if(NOT PTERON_VULKAN)
  return()
endif()

find_program(PTERON_GLSLC glslc)
find_path(PTERON_VULKAN_INCLUDE vulkan/vulkan_core.h)
if(NOT PTERON_GLSLC OR NOT PTERON_VULKAN_INCLUDE)
  message(STATUS "Building without Vulkan, which needs glslc and the Vulkan headers "
                 "(on Debian: glslc and libvulkan-dev).")
  return()
endif()
message(STATUS "Building with Vulkan: the plain tier.")

set(PTERON_HAS_VULKAN ON)
target_compile_definitions(pteron_objects PRIVATE PT_WITH_VULKAN)
pteron_add_folders(vulkan vulkan/kernels)

set(generated ${PROJECT_BINARY_DIR}/generated)
target_include_directories(pteron_objects SYSTEM PUBLIC ${PTERON_VULKAN_INCLUDE}
                           PRIVATE ${generated})

set(headers include/pteron.h src/graph/map.h src/graph/primitives.h src/vulkan/interface.h)
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/)
add_custom_command(
  OUTPUT ${generated}/enums.glsl
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${headers}" -DOUTPUT=${generated}/enums.glsl
          -P ${CMAKE_CURRENT_LIST_DIR}/enums.cmake
  DEPENDS ${headers} ${CMAKE_CURRENT_LIST_DIR}/enums.cmake
  VERBATIM)

# Each shader becomes a C initializer, which shaders.c includes. Optimizing inlines every function
# before the constants are known, which doubles the size of most and saves the driver little. Only
# the map gains: it stays as large, and its many pipelines compile in half the time.
file(GLOB shaders CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/shaders/*.comp)
foreach(shader IN LISTS shaders)
  get_filename_component(name ${shader} NAME_WE)
  set(spirv ${generated}/${name}.spirv)
  add_custom_command(
    OUTPUT ${spirv}
    COMMAND ${PTERON_GLSLC} --target-env=vulkan1.1 $<IF:$<STREQUAL:${name},map>,-O,-O0> -mfmt=c
            -I ${generated} -MD -MF ${spirv}.d -o ${spirv} ${shader}
    DEPENDS ${shader} ${generated}/enums.glsl
    DEPFILE ${spirv}.d
    VERBATIM)
  target_sources(pteron_objects PRIVATE ${spirv})
endforeach()
