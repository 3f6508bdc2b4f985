# Each C file is a program, which sees only the public header and the shared library.
file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE pteron)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()
target_link_libraries(example_classify PRIVATE stb)
