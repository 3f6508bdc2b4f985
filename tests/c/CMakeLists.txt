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
  if(name MATCHES "^test_vulkan" AND NOT PTERON_HAS_VULKAN)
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
