pteron_require_header(cmocka.h libcmocka-dev)

# Each test_*.c is a program. Any other C file is support that they share.
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
file(GLOB support CONFIGURE_DEPENDS *.c)
list(FILTER support EXCLUDE REGEX "/test_[^/]*$")

add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(test_support PUBLIC
                           $<TARGET_PROPERTY:pteron_objects,COMPILE_DEFINITIONS>)
target_link_libraries(test_support PUBLIC pteron_static cmocka)

foreach(source IN LISTS tests)
  get_filename_component(name ${source} NAME_WE)
  if((name MATCHES "^test_vulkan" AND NOT PTERON_HAS_VULKAN) OR
     (name STREQUAL test_vulkan_direct AND NOT nv2 IN_LIST PTERON_VULKAN_TIERS))
    continue()
  endif()
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

if(PTERON_HAS_VULKAN)
  add_library(mock_layer MODULE mock/layer.c)
  set_target_properties(mock_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY mock)
  configure_file(mock/layer.json mock/layer.json COPYONLY)
  configure_file(mock/validated.json mock/validated.json COPYONLY)
  add_dependencies(test_support mock_layer)
  target_link_libraries(test_vulkan_sharing PRIVATE vulkan)
endif()

# The direct shaders once more, with the multiplication of shaders/ in place of their own.
function(emulate_shader source name)
  set(own_shaders ${PROJECT_SOURCE_DIR}/src/vulkan/shaders)
  set(spirv ${CMAKE_CURRENT_BINARY_DIR}/${name}.spv)
  add_custom_command(
    OUTPUT ${spirv}
    COMMAND ${PTERON_GLSLC} --target-env=vulkan1.1 -O ${ARGN} -I ${CMAKE_CURRENT_SOURCE_DIR}/shaders
            -I ${own_shaders} -I ${PROJECT_BINARY_DIR}/generated
            -MD -MF ${spirv}.d -o ${spirv} ${own_shaders}/nv2/${source}.comp
    DEPENDS pteron_objects
    DEPFILE ${spirv}.d
    VERBATIM)
  target_sources(test_vulkan_direct PRIVATE ${spirv})
endfunction()

if(TARGET test_vulkan_direct)
  emulate_shader(direct_attention attention)
  emulate_shader(direct_product product)
  emulate_shader(direct_probe probe)
  emulate_shader(direct_probe probe_of_another_layout -DANOTHER_LAYOUT)
  target_compile_definitions(test_vulkan_direct PRIVATE SPIRV_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
endif()
