# A project of its own, which finds an installed Towpath. Its first test fails, with no GPU, and says why.
cmake_minimum_required(VERSION 3.21)
set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "The simulator runs the PTX that comes with the machine code")
project(device_buffer LANGUAGES CXX CUDA)

find_package(towpath REQUIRED)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
add_compile_options(-g -lineinfo)
enable_testing()

add_executable(by_hand by_hand.cu)
towpath_add_test(NAME by_hand COMMAND by_hand DEVICES 2 SEEDS 20 CHECK)

add_executable(on_towpath on_towpath.cu)
target_link_libraries(on_towpath PRIVATE towpath::towpath)
towpath_add_test(NAME on_towpath COMMAND on_towpath DEVICES 2 SEEDS 20 CHECK)
towpath_add_test(NAME on_towpath_without_peers COMMAND on_towpath DEVICES 2 PEERS none SEEDS 20 CHECK)
