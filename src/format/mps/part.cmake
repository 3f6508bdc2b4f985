if(PTERON_PTE)
  pteron_add_folders(format/mps)
  target_compile_definitions(pteron_objects PRIVATE PT_WITH_MPS)
endif()
