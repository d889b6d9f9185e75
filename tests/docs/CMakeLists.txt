if(TOWPATH_SANITIZE)
    return()
elseif(NOT Python_FOUND)
    towpath_skipped_test(docs "Python was not found")
    return()
endif()
towpath_test(docs docs cpu ${CMAKE_COMMAND} -E env BUILD=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER}
             NVCC=$<$<BOOL:${TOWPATH_NVCC}>:${TOWPATH_NVCC}> ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_docs.py --verbose)
