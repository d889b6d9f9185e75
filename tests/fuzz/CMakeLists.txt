# Fuzz targets. With -DTOWPATH_SANITIZE=fuzzer they link libFuzzer, and their tests fuzz for a few seconds.
# Otherwise replay.c runs them on corpus/NAME/, which is where an input that once failed belongs.
set(TOWPATH_FUZZ_SECONDS 10 CACHE STRING "How long each fuzz target runs")
add_custom_target(towpath_fuzzers)

# fuzz_target(NAME SOURCE...)
function(fuzz_target name)
    add_executable(fuzz_${name} fuzz_${name}.c ${ARGN})
    add_dependencies(towpath_fuzzers fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE test_support)
    file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
    if(TOWPATH_SANITIZE STREQUAL fuzzer)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
        target_compile_options(fuzz_${name} PRIVATE -fno-sanitize-coverage=trace-cmp) # slow in the oracles
        set(grown ${CMAKE_CURRENT_BINARY_DIR}/corpus/${name})
        file(MAKE_DIRECTORY ${grown})
        file(COPY ${corpus} DESTINATION ${grown})
        set(arguments -max_total_time=${TOWPATH_FUZZ_SECONDS} -timeout=10 -seed=1 -len_control=0 -verbosity=0
                      ${grown})
    else()
        target_sources(fuzz_${name} PRIVATE replay.c)
        set(arguments ${corpus})
    endif()
    towpath_test(fuzz.${name} fuzz cpu fuzz_${name} ${arguments})
endfunction()

fuzz_target(views)
towpath_test(fuzz.views.sim sim cuda towpath_cli sim -- $<TARGET_FILE:fuzz_views>)
towpath_test(fuzz.views.gpu gpu cuda fuzz_views)

fuzz_target(planner)
target_link_libraries(fuzz_planner PRIVATE towpath_host_kernels)

fuzz_target(cases "$<FILTER:$<TARGET_OBJECTS:towpath_cli>,INCLUDE,/cases/[a-z_]+[.]c|/support/(problem|units)[.]c>")
add_dependencies(fuzz_cases towpath_cli)

fuzz_target(checker "$<FILTER:$<TARGET_OBJECTS:towpath_cli>,INCLUDE,/(check|support)/[a-z_0-9]+[.]c|/cases/text[.]c>")
target_link_libraries(fuzz_checker PRIVATE towpath_check_engine)
add_dependencies(fuzz_checker towpath_cli)

foreach(name container ptx)
    fuzz_target(${name})
    target_link_libraries(fuzz_${name} PRIVATE towpath_ptx towpath_check_engine)
endforeach()
