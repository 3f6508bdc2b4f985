# find_package(pteron) gives the targets pteron::pteron, which is shared, and pteron::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/pteron-targets.cmake)
