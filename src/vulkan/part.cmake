if(NOT PTERON_VULKAN)
  return()
endif()

find_program(PTERON_GLSLC glslc HINTS $ENV{VULKAN_SDK}/bin)
pteron_find_header(PTERON_VULKAN_INCLUDE vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
if(NOT PTERON_GLSLC OR NOT PTERON_VULKAN_INCLUDE)
  message(STATUS "Building without Vulkan, which needs glslc and the Vulkan headers "
                 "(on Debian: glslc and libvulkan-dev).")
  return()
endif()

set(PTERON_HAS_VULKAN ON)
target_compile_definitions(pteron_objects PRIVATE PT_WITH_VULKAN)
pteron_add_folders(vulkan vulkan/kernels runtime/vulkan)

set(generated ${PROJECT_BINARY_DIR}/generated)
target_include_directories(pteron_objects SYSTEM PRIVATE ${generated})
pteron_borrow(${PTERON_VULKAN_INCLUDE} vulkan)
pteron_borrow(${PTERON_VULKAN_INCLUDE} vk_video)

# ---- The tiers of features.h that the tools can build ----

set(tiers plain dot khr nv2)
set(dot_needs GL_EXT_spirv_intrinsics VK_VERSION_1_3)
set(khr_needs GL_KHR_cooperative_matrix VK_KHR_cooperative_matrix)
set(nv2_needs GL_NV_cooperative_matrix2 VK_NV_cooperative_matrix2)

function(pteron_tools_have result glsl_extension header_macro)
  file(WRITE ${generated}/probe.comp
       "#version 450\n#extension ${glsl_extension} : require\nvoid main() {}\n")
  execute_process(COMMAND ${PTERON_GLSLC} --target-env=vulkan1.3 -o probe.spv probe.comp
                  WORKING_DIRECTORY ${generated} RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  file(STRINGS ${PTERON_VULKAN_INCLUDE}/vulkan/vulkan_core.h declared
       REGEX "^#define ${header_macro} 1")
  set(${result} FALSE PARENT_SCOPE)
  if(declared AND NOT failed)
    set(${result} TRUE PARENT_SCOPE)
  endif()
endfunction()

list(POP_FRONT tiers built)
while(tiers)
  list(GET tiers 0 tier)
  pteron_tools_have(can_build ${${tier}_needs})
  if(NOT can_build)
    break()
  endif()
  list(APPEND built ${tier})
  list(POP_FRONT tiers)
endwhile()

set(PTERON_VULKAN_TIERS ${built})
list(JOIN built ", " names)
message(STATUS "Building with Vulkan, in these tiers: ${names}.")
if(tiers)
  list(JOIN tiers ", " names)
  message(STATUS "Leaving out Vulkan tiers that need a newer glslc and headers: ${names}. "
                 "Set VULKAN_SDK to a folder that has those (see tools/install-vulkan.sh).")
endif()

# ---- The shaders ----

set(headers include/pteron.h src/graph/map.h src/graph/primitives.h src/vulkan/interface.h)
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/)
add_custom_command(
  OUTPUT ${generated}/enums.glsl
  COMMAND ${CMAKE_COMMAND} "-DHEADERS=${headers}" -DOUTPUT=${generated}/enums.glsl
          -P ${CMAKE_CURRENT_LIST_DIR}/enums.cmake
  DEPENDS ${headers} ${CMAKE_CURRENT_LIST_DIR}/enums.cmake
  VERBATIM)

# The first words of the sixteen commonest instructions: OpLoad, OpLabel, OpStore and so on.
set(common_words 0x0004003d 0x000200f8 0x0003003e 0x0004003b 0x000200f9 0x0004002b 0x000400fa
                 0x000300f7 0x00040047 0x000500c7 0x00030037 0x00050080 0x000500c2 0x000700f5
                 0x0004007c 0x00050041)

# Optimizing inlines every function before the constants are known, which doubles the size of most
# and saves the driver little. The map's many pipelines compile in half the time, though, and
# without it NVIDIA's driver makes code for the matrix units that is several times slower.
function(pteron_add_shader source name tier)
  set(level -O0)
  if(name STREQUAL map OR tier MATCHES "khr|nv2")
    set(level -O)
  endif()
  set(words ${generated}/${name}.words)
  set(bytes ${generated}/${name}.bytes)
  add_custom_command(
    OUTPUT ${bytes}
    COMMAND ${PTERON_GLSLC} --target-env=vulkan1.$<IF:$<STREQUAL:${tier},nv2>,3,1>
            ${level} -mfmt=num -I ${generated} -I ${shaders}
            -MD -MF ${bytes}.d -MT ${bytes} -o ${words} ${source}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${words} -DOUTPUT=${bytes} "-DCOMMON=${common_words}"
            -P ${CMAKE_CURRENT_LIST_DIR}/shrink.cmake
    DEPENDS ${source} ${generated}/enums.glsl ${CMAKE_CURRENT_LIST_DIR}/shrink.cmake
    DEPFILE ${bytes}.d
    VERBATIM)
  target_sources(pteron_objects PRIVATE ${bytes})
endfunction()

# Those of a tier above the plain one are in a folder with its name. shaders.c includes the table.
set(shaders ${CMAKE_CURRENT_LIST_DIR}/shaders)
set(arrays "")
set(rows "")
foreach(tier IN LISTS built)
  string(REPLACE plain . folder ${tier})
  string(TOUPPER PT_VK_TIER_${tier} highest)
  file(GLOB sources CONFIGURE_DEPENDS ${shaders}/${folder}/*.comp)
  foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    string(TOUPPER PT_VK_${name} enumerator)
    pteron_add_shader(${source} ${name} ${tier})
    string(APPEND arrays
           "static const uint8_t ${name}_bytes[] = {\n#include \"${name}.bytes\"\n};\n")
    string(APPEND rows "    [${enumerator}] = {${name}_bytes, sizeof ${name}_bytes, ${highest}},\n")
  endforeach()
endforeach()
list(JOIN common_words ", " common)
file(CONFIGURE OUTPUT ${generated}/modules.inc CONTENT "${arrays}
static const uint32_t common_words[] = {${common}};
const pt_vk_module pt_vk_modules[PT_VK_SHADERS] = {\n${rows}};
const pt_vk_tier pt_vk_highest_built_tier = ${highest};
")
