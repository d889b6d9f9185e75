file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(towpath_objects OBJECT ${sources})
target_include_directories(towpath_objects PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})

# The compiler vectorises the steps of a conversion. It must not fuse what the source rounds twice.
set(step_flags -O3 -fno-trapping-math -ffp-contract=off)
set_source_files_properties(host/steps/baseline.c PROPERTIES COMPILE_OPTIONS "${step_flags}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set_source_files_properties(host/steps/avx2.c PROPERTIES COMPILE_OPTIONS "${step_flags};-mavx2;-mfma")
endif()

add_library(towpath SHARED)
add_library(towpath_static STATIC)
add_library(towpath::towpath ALIAS towpath)
add_library(towpath::towpath_static ALIAS towpath_static)
foreach(library towpath towpath_static)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:towpath_objects> $<TARGET_OBJECTS:towpath_device_code>)
    target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(${library} PROPERTIES OUTPUT_NAME towpath)
endforeach()

# The library is never unloaded: its worker threads and its fork handlers outlive any dlclose().
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/towpath.map)
target_link_options(towpath PRIVATE LINKER:--version-script=${version_script} LINKER:-z,nodelete
                                    LINKER:-Bsymbolic-functions)
set_target_properties(towpath PROPERTIES LINK_DEPENDS ${version_script} SOVERSION 0)
if(NOT SKBUILD) # A wheel cannot hold links, so there the library has one name.
    set_target_properties(towpath PROPERTIES VERSION ${PROJECT_VERSION})
endif()
