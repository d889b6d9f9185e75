# Compiler settings for every target of this project. None of them reaches a project that includes it.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-O2>)
endif()
string(REPLACE -O3 -O2 CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the installed tree's shape, so the command finds its parts in the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wvla>")
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
if(TOWPATH_WERROR)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-Werror>)
endif()

if(TOWPATH_SANITIZE STREQUAL "address")
    set(sanitizer -fsanitize=address,undefined -fno-sanitize-recover=all)
    set(runtime libasan.so)
    if(CMAKE_C_COMPILER_ID STREQUAL Clang)
        set(runtime libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
        # The simulator defines the drivers' functions with handle types of its own.
        list(APPEND sanitizer -fno-sanitize=function)
    endif()
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${runtime} OUTPUT_VARIABLE TOWPATH_ASAN_RUNTIME
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    # Python loads the libraries, so they need the shared runtime, which is GCC's default.
    if(CMAKE_C_COMPILER_ID STREQUAL Clang)
        get_filename_component(runtime_folder ${TOWPATH_ASAN_RUNTIME} DIRECTORY)
        add_link_options("$<$<LINK_LANGUAGE:C>:-shared-libasan;-Wl,-rpath,${runtime_folder}>")
    endif()
elseif(TOWPATH_SANITIZE STREQUAL "thread")
    set(sanitizer -fsanitize=thread)
elseif(TOWPATH_SANITIZE STREQUAL "fuzzer")
    set(sanitizer -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
elseif(TOWPATH_SANITIZE)
    message(FATAL_ERROR "TOWPATH_SANITIZE is '${TOWPATH_SANITIZE}'; it must be address, thread or fuzzer")
endif()
if(TOWPATH_SANITIZE)
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitizer};-O1;-g1;-fno-omit-frame-pointer;-UNDEBUG>")
    add_link_options("$<$<LINK_LANGUAGE:C>:${sanitizer}>")
endif()

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
