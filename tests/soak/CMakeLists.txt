add_executable(test_soak soak.c traffic.c)
target_link_libraries(test_soak PRIVATE test_support)
towpath_conformance_test(test_soak)

# Prints times and judges nothing, so CTest does not run it.
add_executable(ordering_costs costs.c)
target_link_libraries(ordering_costs PRIVATE test_support)

add_executable(test_own_locks own_locks.c)
target_link_libraries(test_own_locks PRIVATE test_support)
target_link_options(test_own_locks PRIVATE LINKER:--wrap=pthread_mutex_lock)
towpath_test(own_locks.sim sim cuda towpath_cli sim -- $<TARGET_FILE:test_own_locks>)
