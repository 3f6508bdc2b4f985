pteron_require_header(stb/stb_image.h libstb-dev)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(pteron_command ${sources})
target_link_libraries(pteron_command PRIVATE pteron_static)
set_target_properties(pteron_command PROPERTIES OUTPUT_NAME pteron
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# stb_image shifts and adds signed numbers that a damaged picture can overflow.
set_source_files_properties(stb_image.c PROPERTIES COMPILE_OPTIONS "-w;-fwrapv;-fno-sanitize=shift")
