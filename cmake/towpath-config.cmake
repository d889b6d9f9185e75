# Defines towpath::towpath (shared), towpath::towpath_static, towpath::command and towpath_add_test().
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/towpath-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/towpath-add-test.cmake)
