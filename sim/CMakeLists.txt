# One core behind two drivers' names. Each library has a folder to itself, which `towpath sim` puts on the
# loader's path.
file(GLOB ptx_sources CONFIGURE_DEPENDS ptx/*.c)
add_library(towpath_ptx OBJECT ${ptx_sources})
# Instructions choose their own rounding, and a multiply and an add round twice unless the PTX fuses them.
target_compile_options(towpath_ptx PRIVATE -frounding-math -ffp-contract=off -Wno-unused-parameter)
target_link_libraries(towpath_ptx INTERFACE m ${CMAKE_DL_LIBS})

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
add_library(towpath_sim_core OBJECT ${core_sources})

function(towpath_simulator_library target folder file)
    add_library(${target} SHARED ${ARGN})
    # A driver's functions take many arguments that mean nothing here. Its threads outlive a dlclose().
    target_compile_options(${target} PRIVATE -Wno-unused-parameter)
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
    set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file}
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/towpath/${folder})
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/towpath/${folder})
endfunction()

set(core towpath_sim_core towpath_ptx towpath_host_kernels towpath_check_engine)
file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.c runtime/*.c)
towpath_simulator_library(towpath_sim_cuda sim libcuda.so.1 ${cuda_sources})
target_link_libraries(towpath_sim_cuda PRIVATE ${core} towpath_device_code)

file(GLOB hip_sources CONFIGURE_DEPENDS hip/*.c)
towpath_simulator_library(towpath_sim_hip sim-hip libamdhip64.so.7 ${hip_sources})
target_link_libraries(towpath_sim_hip PRIVATE ${core})

# A program names the version of each function that it takes from a runtime, and the loader wants those declared.
function(towpath_declare_versions target)
    list(TRANSFORM ARGN APPEND " {}")
    file(CONFIGURE OUTPUT ${target}.map CONTENT "${ARGN};\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
endfunction()

# towpath_simulator_front(TARGET FOLDER FILE SOURCE MAJOR BEHIND): a small library that loads the simulator BEHIND.
function(towpath_simulator_front target folder file source major behind)
    towpath_simulator_library(${target} ${folder} ${file}.${major} ${source})
    target_compile_definitions(${target} PRIVATE MAJOR=${major})
    target_link_options(${target} PRIVATE LINKER:--no-as-needed)
    target_link_libraries(${target} PRIVATE ${behind} ${CMAKE_DL_LIBS})
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
endfunction()

foreach(major 12 13)
    towpath_simulator_front(towpath_sim_cudart${major} sim libcudart.so runtime/versions/cudart.c ${major} towpath_sim_cuda)
    towpath_declare_versions(towpath_sim_cudart${major} libcudart.so.${major})
endforeach()

set(hip_versions 4.2 4.3 4.4 4.5 5.0 5.1 5.2 5.3 5.5 5.6 6.0 6.1 6.2 6.3 6.4 6.5 7.0 7.1 7.2)
list(TRANSFORM hip_versions PREPEND hip_)
towpath_declare_versions(towpath_sim_hip ${hip_versions})
foreach(major 5 6)
    towpath_simulator_front(towpath_sim_hip${major} sim-hip libamdhip64.so hip/versions/amdhip.c ${major} towpath_sim_hip)
    towpath_declare_versions(towpath_sim_hip${major} ${hip_versions})
endforeach()

install(FILES towpath_sim.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
