# Programs that use Pteron as an app would. tests/python/test_apps.py gives them models.
foreach(name failures pools threads)
  add_executable(app_${name} ${name}.c app.c)
  target_link_libraries(app_${name} PRIVATE pteron_static)
  set_target_properties(app_${name} PROPERTIES OUTPUT_NAME ${name})
endforeach()

add_library(count_mallocs MODULE count_mallocs.c)
