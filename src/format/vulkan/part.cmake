if(PTERON_PTE)
  pteron_add_folders(format/vulkan)
  target_compile_definitions(pteron_objects PRIVATE PT_WITH_VULKAN_PAYLOAD)
endif()
