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
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 LABELS ${label}
                                            ENVIRONMENT TOWPATH_BACKEND=${backend})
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
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so OUTPUT_VARIABLE asan
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(sanitized_python LD_PRELOAD=${asan}:libstdc++.so.6 PYTHONMALLOC=malloc
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:handle_segv=0:verify_asan_link_order=0)
endif()
function(towpath_driver_script_test)
    if(NOT TOWPATH_SANITIZE OR sanitized_python)
        towpath_script_test(${ARGN} ${sanitized_python})
    endif()
endfunction()

# Runs the program that the target `name` builds on every back end.
function(towpath_conformance_test name)
    set(program $<TARGET_FILE:${name}>)
    string(REGEX REPLACE ^test_ "" name ${name})
    if(NOT name MATCHES "^(copy_capture|footprints|foreign_memory)$") # the CPU has no capture, and one memory
        towpath_test(${name}.cpu cpu cpu ${program})
    endif()
    towpath_test(${name}.sim sim cuda towpath_cli sim --devices 2 -- ${program})
    if(NOT name STREQUAL copy_staged) # it splits a real GPU, and needs two simulated ones
        towpath_test(${name}.lone-sim sim cuda towpath_cli sim --devices 1 -- ${program})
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

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
