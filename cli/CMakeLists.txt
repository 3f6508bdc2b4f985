pteron_require_header(stb/stb_image.h libstb-dev)

# What reads inputs and labels is a library, so that it can be fuzzed.
add_library(command_readers OBJECT
  file.c foreign.c input.c input_archive.c input_picture.c input_sound.c jpeg.c labels.c npy.c npz.c
  picture.c png.c resize.c sound.c stb_image.c system.c tensor.c text.c)
target_include_directories(command_readers INTERFACE .)
target_link_libraries(command_readers PUBLIC pteron_static)

add_executable(pteron_command
  bench.c bundled.c check.c checksum.c compare.c devices.c difference.c each.c expect.c inspect.c
  inspect_dot.c inspect_text.c job.c main.c meter.c options.c profile.c report.c run.c summary.c)
if(WIN32)
  enable_language(RC)
  target_sources(pteron_command PRIVATE utf8.rc)
endif()
target_link_libraries(pteron_command PRIVATE command_readers)
set_target_properties(pteron_command PROPERTIES OUTPUT_NAME pteron
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# stb_image shifts and adds signed numbers that a damaged picture can overflow.
set_source_files_properties(stb_image.c PROPERTIES COMPILE_OPTIONS "-w;-fwrapv;-fno-sanitize=shift")
