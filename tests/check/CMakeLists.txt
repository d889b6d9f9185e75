add_executable(half_a_grant half_a_grant.c)
target_link_libraries(half_a_grant PRIVATE test_support)
target_compile_options(half_a_grant PRIVATE -g)
add_executable(library_set_up library_set_up.c)
target_link_libraries(library_set_up PRIVATE ${CMAKE_DL_LIBS})
add_executable(repeated_launches repeated_launches.c)
target_link_libraries(repeated_launches PRIVATE towpath_check_engine)
towpath_driver_script_test(check.sim sim cuda test_checker.py REPEATED_LAUNCHES=$<TARGET_FILE:repeated_launches>
                           LIBRARY_SET_UP=$<TARGET_FILE:library_set_up>
                           HALF_A_GRANT=$<TARGET_FILE:half_a_grant>
                           RANDOM_PROGRAMS=$<TARGET_FILE:test_programs>)
if(NOT TOWPATH_SANITIZE)
    towpath_script_test(check.reports sim cuda test_reports.py)
endif()
add_executable(kernel_names kernel_names.c ${PROJECT_SOURCE_DIR}/cli/check/names.c ${PROJECT_SOURCE_DIR}/cli/check/texts.c)
target_link_libraries(kernel_names PRIVATE test_support towpath_check_engine)
towpath_test(check.kernel_names cpu cpu kernel_names)
add_executable(module_state module_state.c ${PROJECT_SOURCE_DIR}/check/driver/instructions.c)
target_link_libraries(module_state PRIVATE towpath_check_engine)
towpath_test(check.module_state cpu cpu module_state)

# Racy and correct programs, checked on a real GPU. run.py compiles the CUDA ones for the GPU that it finds, and wants
# the Python that has the frameworks.
find_program(TOWPATH_GPU_PYTHON python3)
if(TOWPATH_GPU_PYTHON AND NOT TOWPATH_SANITIZE)
    foreach(group racy correct repeats torch cupy jax towpath)
        towpath_gpu_test(check.${group}.gpu ${TOWPATH_GPU_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/gpu/run.py
                         ${PROJECT_BINARY_DIR} ${group})
    endforeach()
endif()

if(Python_FOUND AND TOWPATH_NVCC AND NOT TOWPATH_SANITIZE)
    towpath_test(check.programs.sim sim cuda ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/gpu/run.py
                 ${PROJECT_BINARY_DIR} racy correct repeats --simulate ${TOWPATH_NVCC})
elseif(NOT TOWPATH_SANITIZE)
    towpath_skipped_test(check.programs.sim "Python or nvcc was not found")
endif()

if(TARGET towpath_check_driver)
    towpath_script_test(check.sanitizer_choice cpu cpu test_sanitizer_choice.py STUB_DRIVER=${PROJECT_BINARY_DIR}/tests/backend/mock)
endif()
