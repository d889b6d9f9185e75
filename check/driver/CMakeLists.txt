# The library that `towpath check` has NVIDIA's driver load. Its device code is committed, so building it takes only
# NVIDIA's headers: from a CUDA toolkit, or from the wheels that pyproject.toml names.
option(TOWPATH_CHECK_DRIVER "Build the checker for NVIDIA's driver, if NVIDIA's headers are found" ON)

find_package(Python QUIET COMPONENTS Interpreter)
if(Python_FOUND)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
                    OUTPUT_VARIABLE header_folders ERROR_QUIET)
    list(TRANSFORM header_folders APPEND /cu13)
endif()
find_program(TOWPATH_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(TOWPATH_NVCC)
    file(REAL_PATH ${TOWPATH_NVCC} nvcc)
    cmake_path(GET nvcc PARENT_PATH toolkit)
    cmake_path(GET toolkit PARENT_PATH toolkit)
    find_path(TOWPATH_CUDA_INCLUDE cuda.h HINTS ${toolkit}/include)
endif()
# The wheels come first, since the toolkit may be older. The folders are the host's also when cross-compiling.
set(places HINTS ENV TOWPATH_SANITIZER_INCLUDE ${header_folders} ${toolkit}
    PATH_SUFFIXES include compute-sanitizer/include NO_CMAKE_FIND_ROOT_PATH)
find_path(TOWPATH_CHECK_CUDA_INCLUDE cuda.h ${places})
find_path(TOWPATH_SANITIZER_INCLUDE sanitizer_driver_cbid.h ${places})
if(TOWPATH_CHECK_CUDA_INCLUDE AND TOWPATH_SANITIZER_INCLUDE)
    file(STRINGS ${TOWPATH_SANITIZER_INCLUDE}/sanitizer_driver_cbid.h has_recent_sanitizer REGEX cuCtxSynchronize_v2)
    file(STRINGS ${TOWPATH_CHECK_CUDA_INCLUDE}/cuda.h has_recent_cuda REGEX cuCtxSynchronize_v2)
endif()
if(NOT TOWPATH_CHECK_DRIVER OR NOT has_recent_sanitizer OR NOT has_recent_cuda)
    message(STATUS "Towpath: building without the checker for NVIDIA's driver (it needs the headers of CUDA 13: "
                   "a toolkit, or pip install nvidia-cuda-runtime nvidia-cuda-sanitizer-api)")
    return()
endif()

# A compiler cache would not notice a change in the embedded files.
file(GLOB fatbins CONFIGURE_DEPENDS device/generated/*.fatbin)
add_library(towpath_check_device_code OBJECT embed.c)
target_compile_definitions(towpath_check_device_code
                           PRIVATE FATBIN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/device/generated")
set_target_properties(towpath_check_device_code PROPERTIES C_COMPILER_LAUNCHER "")
set_source_files_properties(embed.c PROPERTIES OBJECT_DEPENDS "${fatbins}")

file(GLOB sources CONFIGURE_DEPENDS *.c calls/*.c)
list(FILTER sources EXCLUDE REGEX "/embed\\.c$")
add_library(towpath_check_driver MODULE ${sources})
target_include_directories(towpath_check_driver SYSTEM
                           PRIVATE ${TOWPATH_SANITIZER_INCLUDE} ${TOWPATH_CHECK_CUDA_INCLUDE})
target_link_libraries(towpath_check_driver PRIVATE towpath_check_engine towpath_check_device_code)
target_link_options(towpath_check_driver PRIVATE -Wl,-z,nodelete)
set_target_properties(towpath_check_driver PROPERTIES OUTPUT_NAME towpath-check
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/towpath/check)
install(TARGETS towpath_check_driver LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/towpath/check)
