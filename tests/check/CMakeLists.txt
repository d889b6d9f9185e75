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
