# Installs the libraries, the headers, towpath.pc and the CMake package. The installed tree may be moved.
include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/towpath)
install(FILES include/towpath.h include/towpath.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(SKBUILD)
    install(TARGETS towpath LIBRARY NAMELINK_SKIP)
    return()
endif()

install(TARGETS towpath towpath_static EXPORT towpath-targets)
install(EXPORT towpath-targets NAMESPACE towpath:: DESTINATION ${package_directory})
write_basic_package_version_file(towpath-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/towpath-config.cmake cmake/towpath-add-test.cmake ${PROJECT_BINARY_DIR}/towpath-config-version.cmake
        DESTINATION ${package_directory})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/towpath.pc.in towpath.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/towpath.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
