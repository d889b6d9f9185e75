add_executable(half_a_grant half_a_grant.c)
target_link_libraries(half_a_grant PRIVATE test_support)
target_compile_options(half_a_grant PRIVATE -g)
add_executable(library_set_up library_set_up.c)
target_link_libraries(library_set_up PRIVATE ${CMAKE_DL_LIBS})
towpath_driver_script_test(check.sim sim cuda test_checker.py
                           LIBRARY_SET_UP=$<TARGET_FILE:library_set_up>
                           HALF_A_GRANT=$<TARGET_FILE:half_a_grant>
                           RANDOM_PROGRAMS=$<TARGET_FILE:test_programs>)
if(NOT TOWPATH_SANITIZE)
    towpath_script_test(check.reports sim cuda test_reports.py)
endif()
add_executable(kernel_names kernel_names.c ${PROJECT_SOURCE_DIR}/cli/check/names.c ${PROJECT_SOURCE_DIR}/cli/check/texts.c)
target_link_libraries(kernel_names PRIVATE test_support towpath_check_engine)
towpath_test(check.kernel_names cpu cpu kernel_names)

# Racy and correct programs, checked on a real GPU. run.py compiles the CUDA ones for the GPU that it finds, and wants
# the Python that has the frameworks.
find_program(TOWPATH_GPU_PYTHON python3)
if(TOWPATH_GPU_PYTHON AND NOT TOWPATH_SANITIZE)
    foreach(group racy correct long_runs tensor_maps torch cupy jax libraries towpath)
        towpath_gpu_test(check.${group}.gpu ${TOWPATH_GPU_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/gpu/run.py
                         ${PROJECT_BINARY_DIR} ${group})
    endforeach()
    # The checker slows those tests' kernels some twenty times, so they take a tenth of their random seeds.
    set_property(TEST check.towpath.gpu APPEND PROPERTY ENVIRONMENT TOWPATH_TEST_SCALE=0.1)
endif()

if(Python_FOUND AND TOWPATH_NVCC AND NOT TOWPATH_SANITIZE)
    towpath_test(check.programs.sim sim cuda ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/gpu/run.py
                 ${PROJECT_BINARY_DIR} racy correct long_runs --simulate ${TOWPATH_NVCC})
elseif(NOT TOWPATH_SANITIZE)
    towpath_skipped_test(check.programs.sim "Python or nvcc was not found")
endif()

if(TARGET towpath_check_driver)
    towpath_script_test(check.sanitizer_choice cpu cpu test_sanitizer_choice.py STUB_DRIVER=${PROJECT_BINARY_DIR}/tests/backend/mock)
endif()

if(TARGET towpath_check_driver AND TOWPATH_NVCC AND NOT TOWPATH_SANITIZE)
    add_library(stand_in_driver SHARED stand_in_driver.c)
    target_include_directories(stand_in_driver SYSTEM PRIVATE ${TOWPATH_SANITIZER_INCLUDE} ${TOWPATH_CHECK_CUDA_INCLUDE})
    target_compile_options(stand_in_driver PRIVATE -Wno-unused-parameter)
    target_link_libraries(stand_in_driver PRIVATE ${CMAKE_DL_LIBS})
    set_target_properties(stand_in_driver PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME libcuda.so.1
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand-in)
    towpath_script_test(check.driver_feed cpu cpu test_driver_feed.py STAND_IN=$<TARGET_FILE:stand_in_driver>
                        NVCC=${TOWPATH_NVCC} CUDA_INCLUDE=${TOWPATH_CHECK_CUDA_INCLUDE}
                        CALL_IDS=${TOWPATH_SANITIZER_INCLUDE}/sanitizer_driver_cbid.h)
elseif(NOT TOWPATH_SANITIZE)
    towpath_skipped_test(check.driver_feed "nvcc or the Sanitizer API's headers were not found")
endif()
