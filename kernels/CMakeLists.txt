add_library(towpath_host_kernels OBJECT EXCLUDE_FROM_ALL host.c)
target_link_libraries(towpath_host_kernels INTERFACE m)

set(generated ${CMAKE_CURRENT_SOURCE_DIR}/generated)
file(GLOB device_code CONFIGURE_DEPENDS ${generated}/*.ptx)
add_library(towpath_device_code OBJECT embed.c)
target_compile_definitions(towpath_device_code PRIVATE TOW_PTX_FOLDER="${generated}")

# AMD's drivers compile nothing, so its code objects are built here, where the compiler is at hand.
option(TOWPATH_AMD_KERNELS "Build the kernels for AMD GPUs, if clang 19 and lld 19 are found" ON)
find_program(TOWPATH_CLANG clang-19)
find_program(TOWPATH_LLD ld.lld-19)
if(TOWPATH_AMD_KERNELS AND TOWPATH_CLANG AND TOWPATH_LLD)
    file(GLOB headers CONFIGURE_DEPENDS *.h)
    foreach(architecture gfx90a gfx942 gfx1100) # as in embed.c
        set(output ${CMAKE_CURRENT_BINARY_DIR}/${architecture})
        add_custom_command(OUTPUT ${output}.hsaco DEPENDS device.c ${headers} VERBATIM
            COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${TOWPATH_CLANG}
                    -std=c11 -O3 -fno-unroll-loops -ffreestanding -fvisibility=hidden -nogpulib
                    --target=amdgcn-amd-amdhsa -mcpu=${architecture} -mcode-object-version=4
                    -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
                    -c ${CMAKE_CURRENT_SOURCE_DIR}/device.c -o ${output}.o
            COMMAND ${TOWPATH_LLD} -shared --no-undefined ${output}.o -o ${output}.hsaco)
        list(APPEND device_code ${output}.hsaco)
    endforeach()
    target_compile_definitions(towpath_device_code PRIVATE TOW_CODE_OBJECT_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
    set(has_amd_kernels ON PARENT_SCOPE)
else()
    message(STATUS "Towpath: building without kernels for AMD GPUs (they need clang-19 and lld-19)")
endif()

# A compiler cache would not notice a change in the embedded files.
set_target_properties(towpath_device_code PROPERTIES C_COMPILER_LAUNCHER "")
set_source_files_properties(embed.c PROPERTIES OBJECT_DEPENDS "${device_code}")
