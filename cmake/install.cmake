# What `cmake --install` puts in place.

# A wheel has the library inside the package, and the command on the PATH.
if(SKBUILD)
  install(TARGETS pteron LIBRARY DESTINATION pteron RUNTIME DESTINATION pteron)
  if(PTERON_COMMAND)
    install(TARGETS pteron_command RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  endif()
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS pteron pteron_archive EXPORT pteron INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/pteron.h $<$<BOOL:${PTERON_HAS_VULKAN}>:${PROJECT_SOURCE_DIR}/include/pteron_vulkan.h>
        TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(PTERON_COMMAND)
  install(TARGETS pteron_command)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/pteron)
install(EXPORT pteron NAMESPACE pteron:: FILE pteron-targets.cmake DESTINATION ${package})
write_basic_package_version_file(pteron-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/pteron-config.cmake ${PROJECT_BINARY_DIR}/pteron-config-version.cmake
        DESTINATION ${package})

# Its paths count from the file itself, so that the prefix can be chosen or moved later.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE loader_flags)
configure_file(cmake/pteron.pc.in pteron.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/pteron.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
