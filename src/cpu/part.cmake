pteron_add_folders(cpu cpu/joins cpu/kernels cpu/loops)
target_compile_definitions(pteron_objects PRIVATE PT_WITH_CPU)

# Without this, gcc gives a tile of integers two registers for each sum, and spills.
set(tight $<$<C_COMPILER_ID:GNU>:-fno-tree-coalesce-vars>)

# Compiles files of loops/ once more, over another instruction set's header.
function(pteron_add_isa isa header options)
  foreach(loop IN LISTS ARGN)
    set(wrapper ${PROJECT_BINARY_DIR}/loops/${loop}_${isa}.c)
    file(CONFIGURE OUTPUT ${wrapper} CONTENT
         "#define PT_SIMD_HEADER \"cpu/${header}\"\n#include \"cpu/loops/${loop}.c\" /* NOLINT */\n")
    target_sources(pteron_objects PRIVATE ${wrapper})
    set_source_files_properties(${wrapper} PROPERTIES COMPILE_OPTIONS "${options}")
    if(loop IN_LIST dots)
      set_property(SOURCE ${wrapper} APPEND PROPERTY COMPILE_OPTIONS ${tight})
    endif()
  endforeach()
endfunction()

check_symbol_exists(__x86_64__ "" PTERON_IS_X86_64)
check_symbol_exists(__aarch64__ "" PTERON_IS_AARCH64)
set(dots dot stacked)
set(loops gemm depthwise rescale map rows winograd fourier ${dots})
if(PTERON_IS_X86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  pteron_add_isa(avx2 x86/avx2.h "${avx2}" ${loops})
  pteron_add_isa(avxvnni x86/avx2.h "${avx2};-mavxvnni;-DPT_SIMD_VNNI" ${dots})
  pteron_add_isa(avx512 x86/avx512.h "${avx512}" ${loops})
  pteron_add_isa(avx512vnni x86/avx512.h "${avx512};-mavx512vnni;-DPT_SIMD_VNNI" ${dots})
  set(slices ${CMAKE_CURRENT_LIST_DIR}/x86/paired.c ${CMAKE_CURRENT_LIST_DIR}/x86/bfloats.c)
  target_sources(pteron_objects PRIVATE ${slices})
  set_source_files_properties(${slices} PROPERTIES COMPILE_OPTIONS "${avx512};-mavx512bf16")
  target_compile_definitions(pteron_objects PRIVATE PT_WITH_X86)
elseif(PTERON_IS_AARCH64)
  # gcc's first scheduling pass hoists a tile's loads until its sums no longer fit in the registers.
  set(neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
  pteron_add_isa(neon arm/neon.h "${neon}" ${loops})
  check_symbol_exists(__ARM_FEATURE_DOTPROD "" PTERON_TARGET_HAS_DOT)
  if(NOT PTERON_TARGET_HAS_DOT)
    list(APPEND neon -march=armv8.2-a+dotprod)
  endif()
  pteron_add_isa(neondot arm/neon.h "${neon};-DPT_SIMD_DOT" ${dots})
  target_compile_definitions(pteron_objects PRIVATE PT_WITH_ARM)
endif()

# Beside those, the portable loops serve only an x86 that is older than AVX2.
if(PTERON_IS_X86_64 OR PTERON_IS_AARCH64)
  pteron_favour_size(cpu/loops/*.c)
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/loops/dot.c ${CMAKE_CURRENT_LIST_DIR}/loops/gemm.c
               APPEND PROPERTY COMPILE_DEFINITIONS SHORT_TILES)
endif()
