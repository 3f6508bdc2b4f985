if(PTERON_TFLITE)
  pteron_add_folders(format/tflite format/tflite/builtins format/tflite/custom)
  target_compile_definitions(pteron_objects PRIVATE PT_WITH_TFLITE)
endif()
