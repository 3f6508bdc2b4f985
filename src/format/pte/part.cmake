if(PTERON_PTE)
  pteron_add_folders(format/pte format/aten format/xnnpack)
  target_compile_definitions(pteron_objects PRIVATE PT_WITH_PTE PT_WITH_XNNPACK)
endif()
