add_executable(test_kernels test_kernels.c)
target_link_libraries(test_kernels PRIVATE test_support towpath_host_kernels)
towpath_test(kernels unit cpu test_kernels)

add_executable(test_indexed_kernel test_indexed_kernel.c)
target_link_libraries(test_indexed_kernel PRIVATE test_support towpath_host_kernels)
towpath_test(indexed_kernel unit cpu test_indexed_kernel)

add_executable(test_conversion test_conversion.c)
target_link_libraries(test_conversion PRIVATE test_support)
towpath_test(conversion unit cpu test_conversion)

# The simulator's times mean nothing, so this only shows that the program runs to its end.
add_executable(fit_tile_cost ${PROJECT_SOURCE_DIR}/bench/fit_tile_cost.c)
target_link_libraries(fit_tile_cost PRIVATE test_support)
if(NOT TOWPATH_SANITIZE)
    towpath_test(fit_tile_cost.sim sim cuda towpath_cli sim --devices 1 --
                 sh -c [["$@" time 2 1 >times.txt && "$@" fit times.txt]] sh $<TARGET_FILE:fit_tile_cost>)
endif()
