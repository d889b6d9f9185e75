# towpath_add_test(NAME name COMMAND program [argument...] [DEVICES count] [PEERS pairs] [SEEDS count] [VENDOR name]
#                  [CHECK] [OPTIONS option...] [WORKING_DIRECTORY folder])
#
# Adds a test that runs the program, which may be a target, under `towpath sim`. OPTIONS go to that command as they are.
function(towpath_add_test)
    cmake_parse_arguments(PARSE_ARGV 0 given CHECK "NAME;DEVICES;PEERS;SEEDS;VENDOR;WORKING_DIRECTORY" "COMMAND;OPTIONS")
    if(NOT DEFINED given_NAME OR NOT DEFINED given_COMMAND)
        message(FATAL_ERROR "towpath_add_test() needs a NAME and a COMMAND")
    elseif(DEFINED given_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "towpath_add_test() does not know these arguments: ${given_UNPARSED_ARGUMENTS}")
    elseif(DEFINED given_KEYWORDS_MISSING_VALUES)
        message(FATAL_ERROR "towpath_add_test() needs a value after: ${given_KEYWORDS_MISSING_VALUES}")
    elseif(NOT TARGET towpath::command)
        message(FATAL_ERROR "towpath_add_test() needs the towpath command: build Towpath with TOWPATH_TOOLS=ON")
    endif()

    foreach(keyword DEVICES PEERS SEEDS VENDOR)
        if(DEFINED given_${keyword})
            string(TOLOWER ${keyword} option)
            list(APPEND given_OPTIONS "--${option}=${given_${keyword}}")
        endif()
    endforeach()
    if(given_CHECK)
        list(APPEND given_OPTIONS --check)
    endif()
    if(NOT DEFINED given_WORKING_DIRECTORY)
        set(given_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    endif()

    # A target may be defined after its test, so CMake is asked when it generates the tests.
    list(GET given_COMMAND 0 program)
    if(program MATCHES "^[A-Za-z0-9_.:+-]+$")
        list(TRANSFORM given_COMMAND REPLACE ".+"
             "$<$<TARGET_EXISTS:${program}>:$<TARGET_FILE:${program}>>$<$<NOT:$<TARGET_EXISTS:${program}>>:${program}>" AT 0)
    endif()
    add_test(NAME "${given_NAME}" WORKING_DIRECTORY "${given_WORKING_DIRECTORY}"
             COMMAND towpath::command sim ${given_OPTIONS} -- ${given_COMMAND})
endfunction()
