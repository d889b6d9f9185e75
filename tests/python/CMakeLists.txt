# The Python package's tests. Each run leaves out the files that its platform cannot run.
if(TOWPATH_SANITIZE STREQUAL thread OR TOWPATH_SANITIZE STREQUAL fuzzer)
    return()
endif()

function(python_has variable python modules)
    execute_process(COMMAND ${python} -c "import importlib.util as u; assert all(map(u.find_spec, '${modules}'.split()))"
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    string(COMPARE EQUAL "${failed}" 0 found)
    set(${variable} ${found} PARENT_SCOPE)
endfunction()

if(TARGET towpath_python)
    python_has(has_packages ${Python_EXECUTABLE} "hypothesis ml_dtypes numpy pytest safetensors")
endif()
if(NOT has_packages)
    towpath_skipped_test(python "there is no Python with its headers and the packages of tests/python/requirements.txt")
    return()
endif()

add_library(python_extension MODULE extension.c)
target_compile_definitions(python_extension PRIVATE $<TARGET_PROPERTY:towpath_python,COMPILE_DEFINITIONS>)
target_include_directories(python_extension SYSTEM PRIVATE $<TARGET_PROPERTY:towpath_python,INCLUDE_DIRECTORIES>)
target_link_libraries(python_extension PRIVATE towpath)
set_target_properties(python_extension PROPERTIES PREFIX "" OUTPUT_NAME extension SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(environment ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_BINARY_DIR}
    PYTHONDONTWRITEBYTECODE=1 ${sanitized_python})
set(pytest -m pytest -q -p no:cacheprovider --rootdir ${CMAKE_CURRENT_SOURCE_DIR})
set(run ${environment} ${Python_EXECUTABLE} ${pytest})
set(anywhere ${CMAKE_CURRENT_SOURCE_DIR}/anywhere)
set(cuda ${CMAKE_CURRENT_SOURCE_DIR}/cuda)

towpath_test(python.cpu cpu cpu ${run} ${anywhere})
towpath_test(python.sim sim cuda towpath_cli sim --devices 2 -- ${run} ${anywhere} ${cuda})
towpath_test(python.hip-sim hip-sim hip towpath_cli sim --vendor hip --devices 2 -- ${run} ${anywhere})
if(TOWPATH_SANITIZE)
    return()
endif()
towpath_test(abi.python abi cpu ${environment} ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tests/abi/signatures.py)

# The frameworks are too large to install for every build, so they come from an interpreter that has them.
foreach(candidate $ENV{TOWPATH_TORCH_PYTHON} ${Python_EXECUTABLE} python3)
    python_has(has_torch ${candidate} "hypothesis numpy PIL pytest safetensors torch")
    if(has_torch)
        set(torch_python ${candidate})
        break()
    endif()
endforeach()
towpath_gpu_test(python.gpu ${run} ${anywhere} ${cuda})
if(has_torch)
    set(run ${environment} ${torch_python} ${pytest})
    towpath_test(python.torch cpu cpu ${run} ${CMAKE_CURRENT_SOURCE_DIR}/torch_anywhere)
    set_property(TEST python.torch APPEND PROPERTY ENVIRONMENT CUDA_VISIBLE_DEVICES=)
    towpath_gpu_test(python.frameworks.gpu ${run} ${CMAKE_CURRENT_SOURCE_DIR}/torch_anywhere
                     ${CMAKE_CURRENT_SOURCE_DIR}/frameworks)
else()
    towpath_skipped_test(python.torch "no Python has PyTorch, Pillow, safetensors and pytest; see TOWPATH_TORCH_PYTHON")
endif()
