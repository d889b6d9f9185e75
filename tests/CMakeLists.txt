# Every test_*.c of these three folders is a program that exits 0, 1, or 77 for a skip.
#   unit/         may call internal functions; run once
#   conformance/  run on every back end, as NAME.cpu, NAME.sim, NAME.lone-sim, NAME.hip-sim and NAME.gpu
#   multi/        run on four simulated devices, as NAME.sim
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC towpath_static Threads::Threads ${CMAKE_DL_LIBS} m)

# towpath_test(NAME LABEL BACKEND COMMAND...): BACKEND is a value for TOWPATH_BACKEND.
function(towpath_test name label backend)
    if(name MATCHES "hip-(sim|6-sim|gpu)$" AND NOT label STREQUAL skipped AND NOT has_amd_kernels)
        towpath_skipped_test(${name} "the kernels for AMD GPUs were not built")
        return()
    endif()
    # CMake puts an emulator only before a command that is a target's name, but the simulator starts a program too.
    set(command ${ARGN})
    if(CMAKE_CROSSCOMPILING_EMULATOR)
        list(TRANSFORM command REPLACE "^[$]<TARGET_FILE:.*" "${CMAKE_CROSSCOMPILING_EMULATOR};\\0")
    endif()
    add_test(NAME ${name} COMMAND ${command})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 LABELS ${label}
                                            ENVIRONMENT TOWPATH_BACKEND=${backend})
    # The longest tests start first, so that none of them runs alone at the end.
    if(name MATCHES "^(failure_sweep[.]|python[.]|package[.](example|fetched)|check[.](driver_feed|programs)|cuda[.]programs)")
        set_tests_properties(${name} PROPERTIES COST 100)
    endif()
    # These build whole projects, or repeat other tests on a simulated machine. `make test-long` runs them.
    if(name MATCHES "^(package[.](example|fetched)|(python|failure_sweep)[.]hip-sim|programs[.]lone-sim|.*[.]ptx-75-sim|check[.]programs[.]sim)$")
        set_property(TEST ${name} APPEND PROPERTY LABELS long)
    endif()
    # Processes that share a GPU take turns, and each wait then lasts a whole turn.
    if(label STREQUAL gpu)
        set_tests_properties(${name} PROPERTIES RESOURCE_LOCK gpu)
    endif()
endfunction()

# towpath_gpu_test(NAME COMMAND...): for a command that does not know how to skip where there is no GPU.
function(towpath_gpu_test name)
    towpath_test(${name} gpu cuda ${PROJECT_SOURCE_DIR}/tests/with-gpu $<TARGET_FILE:towpath_cli> ${ARGN})
endfunction()

# Stands in for a test that cannot be built here.
function(towpath_skipped_test name reason)
    towpath_test(${name} skipped cpu sh -c "echo \"skipped: $0\" && exit 77" "${reason}")
endfunction()

# towpath_script_test(NAME LABEL BACKEND SCRIPT [VARIABLE=VALUE...]): a test of the command, on Python's own library.
set(script_environment ${CMAKE_COMMAND} -E env PYTHONDONTWRITEBYTECODE=1 TOWPATH_COMMAND=$<TARGET_FILE:towpath_cli>
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support:${PROJECT_SOURCE_DIR}/bench)
set(python_script ${script_environment} ${Python_EXECUTABLE})
function(towpath_script_test name label backend script)
    if(Python_FOUND)
        towpath_test(${name} ${label} ${backend} ${script_environment} ${ARGN} ${Python_EXECUTABLE}
                     ${CMAKE_CURRENT_SOURCE_DIR}/${script} --verbose)
    else()
        towpath_skipped_test(${name} "Python was not found")
    endif()
endfunction()

# The same, where Python itself loads the simulator. The interpreter is not sanitized, and frees little at exit.
if(TOWPATH_SANITIZE STREQUAL address)
    set(sanitized_python LD_PRELOAD=${TOWPATH_ASAN_RUNTIME}:libstdc++.so.6 PYTHONMALLOC=malloc
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:handle_segv=0:verify_asan_link_order=0)
endif()
function(towpath_driver_script_test)
    if(NOT TOWPATH_SANITIZE OR sanitized_python)
        towpath_script_test(${ARGN} ${sanitized_python})
    endif()
endfunction()

# towpath_cuda_program(NAME TEST SOURCE... [OPTIONS...]) builds NAME, by the target cuda_NAME, so that it runs both on a GPU
# and on the simulator. Without nvcc, TEST shows as skipped. It calls nvcc directly, since enabling CUDA as a language
# would add seconds to every configuration. The simulated driver serves as the stub to link against. It has the runtime's
# symbols too, so the linker must be told to keep the real runtime.
find_program(TOWPATH_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
function(towpath_cuda_program name test)
    cmake_parse_arguments(PARSE_ARGV 2 given "" NVCC OPTIONS)
    if(NOT DEFINED given_NVCC)
        set(given_NVCC ${TOWPATH_NVCC})
    endif()
    if(TOWPATH_SANITIZE)
        return()
    elseif(NOT given_NVCC)
        towpath_skipped_test(${test} "its nvcc was not found")
        return()
    endif()
    set(program ${CMAKE_CURRENT_BINARY_DIR}/${name})
    file(REAL_PATH ${given_NVCC} toolkit)
    cmake_path(SET toolkit NORMALIZE ${toolkit}/../..)
    file(GLOB headers *.h */*.cuh ${PROJECT_SOURCE_DIR}/include/*)
    add_custom_command(OUTPUT ${program} DEPENDS ${given_UNPARSED_ARGUMENTS} ${headers} VERBATIM
        COMMAND ${given_NVCC} -arch=compute_75 -cudart shared -I${PROJECT_SOURCE_DIR}/include -o ${program}
                ${given_UNPARSED_ARGUMENTS} ${given_OPTIONS} -L$<TARGET_FILE_DIR:towpath> -ltowpath
                -L$<TARGET_FILE_DIR:towpath_sim_cuda> -l:libcuda.so.1 -Xlinker --enable-new-dtags,--no-as-needed
                -Xlinker -rpath=$<TARGET_FILE_DIR:towpath>:${toolkit}lib64:${toolkit}targets/x86_64-linux/lib
        WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    add_custom_target(cuda_${name} ALL DEPENDS ${program})
    add_dependencies(cuda_${name} towpath towpath_sim_cuda)
endfunction()

# Runs the program that the target `name` builds on every back end.
function(towpath_conformance_test name)
    set(program $<TARGET_FILE:${name}>)
    string(REGEX REPLACE ^test_ "" name ${name})
    if(NOT name MATCHES "^(copy_capture|footprints|foreign_memory|outlived_streams)$") # the CPU has no capture, and one memory
        towpath_test(${name}.cpu cpu cpu ${program})
    endif()
    towpath_test(${name}.sim sim cuda towpath_cli sim --devices 2 -- ${program})
    if(NOT name STREQUAL copy_staged) # it splits a real GPU, and needs two simulated ones
        towpath_test(${name}.lone-sim sim cuda towpath_cli sim --devices 1 -- ${program})
    endif()
    if(NOT TOWPATH_SANITIZE AND NOT name STREQUAL copy_host) # it makes a race on purpose
        towpath_test(${name}.checked-sim sim cuda towpath_cli sim --devices 2 --check --host-access -- ${program})
        set_property(TEST ${name}.checked-sim APPEND PROPERTY ENVIRONMENT TOWPATH_TEST_SCALE=0.1)
    endif()
    towpath_test(${name}.gpu gpu cuda ${program})
    if(NOT name STREQUAL foreign_memory) # it makes that memory through CUDA's own calls
        towpath_test(${name}.hip-sim hip-sim hip towpath_cli sim --vendor hip --devices 2 -- ${program})
    endif()
endfunction()

foreach(folder unit conformance multi)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/test_*.c)
    foreach(source ${sources})
        cmake_path(GET source STEM target)
        string(REGEX REPLACE ^test_ "" name ${target})
        add_executable(${target} ${source})
        target_link_libraries(${target} PRIVATE test_support)
        if(folder STREQUAL unit)
            towpath_test(${name} unit cpu ${target})
        elseif(folder STREQUAL conformance)
            towpath_conformance_test(${target})
        else()
            towpath_test(${name}.sim sim cuda towpath_cli sim --devices 4 -- $<TARGET_FILE:${target}>)
        endif()
    endforeach()
endforeach()

# The other suites use the build machine's own Python, compilers and libraries.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
if(CMAKE_CROSSCOMPILING)
    list(FILTER suites INCLUDE REGEX "/(kernels|programs)/CMakeLists.txt$")
endif()
foreach(suite ${suites})
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
