# Each file of targets/ is a program, fuzz_NAME. With PTERON_FUZZ it is linked with libFuzzer, and
# otherwise with replay.c, which any compiler can build.
add_library(fuzz_support OBJECT checks.c exercise.c mutate.c)
target_include_directories(fuzz_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz_support PUBLIC pteron_static)
if(PTERON_FUZZ)
  target_link_options(fuzz_support PUBLIC -fsanitize=fuzzer)
else()
  target_sources(fuzz_support PRIVATE replay.c)
  target_compile_definitions(fuzz_support PRIVATE FUZZ_REPLAYS)
endif()

add_custom_target(fuzz_targets)
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
if(NOT PTERON_COMMAND)
  list(FILTER targets EXCLUDE REGEX "/inputs[.]c$")
endif()
foreach(source IN LISTS targets)
  get_filename_component(name ${source} NAME_WE)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  add_dependencies(fuzz_targets fuzz_${name})
endforeach()

# The command's readers. The target has its own report.c and checksum.c.
if(PTERON_COMMAND)
  target_link_libraries(fuzz_inputs PRIVATE command_readers)
endif()
