set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(stencil_common OBJECT grid.c kernel_host.c)
target_include_directories(stencil_common PRIVATE ${PROJECT_SOURCE_DIR}/sim)
target_link_libraries(stencil_common PUBLIC towpath::towpath ${CMAKE_DL_LIBS})

add_executable(stencil multi_gpu.c)
target_link_libraries(stencil PRIVATE stencil_common)
set(program $<TARGET_FILE:stencil>)
towpath_test(example.stencil.cpu cpu cpu ${CMAKE_COMMAND} -E env TOWPATH_SPLIT_DEVICE=3 ${program})
towpath_test(example.stencil.narrow cpu cpu ${CMAKE_COMMAND} -E env TOWPATH_SPLIT_DEVICE=4 ${program} 1 3 5)
towpath_test(example.stencil.sim sim cuda towpath_cli sim --devices 4 -- ${program})
towpath_test(example.stencil.staged.sim sim cuda towpath_cli sim --devices 3 --peers none -- ${program})

towpath_cuda_example(stencil_cuda multi_gpu.c grid.c kernel_cuda.cu)
if(TARGET cuda_stencil_cuda)
    towpath_gpu_test(example.stencil_cuda.split.gpu ${CMAKE_COMMAND} -E env TOWPATH_SPLIT_DEVICE=2
                     ${CMAKE_CURRENT_BINARY_DIR}/stencil_cuda)
endif()

if(TOWPATH_SANITIZE) # MPI's own leaks and races would be reported.
    return()
endif()
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_FOUND OR NOT MPIEXEC_EXECUTABLE)
    towpath_skipped_test(example.stencil_mpi "MPI was not found")
    return()
endif()
add_executable(stencil_mpi mpi.c)
target_link_libraries(stencil_mpi PRIVATE stencil_common MPI::MPI_C)
# For Open MPI 4 and 5: allow root and more ranks than cores, and stay on this machine.
set(mpirun ${CMAKE_COMMAND} -E env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
           OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
           OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
           ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4)
towpath_test(example.stencil_mpi.cpu cpu cpu ${mpirun} $<TARGET_FILE:stencil_mpi>)
towpath_test(example.stencil_mpi.sim sim cuda ${mpirun} $<TARGET_FILE:towpath_cli> sim --devices 2 --
             $<TARGET_FILE:stencil_mpi>)
set_tests_properties(example.stencil_mpi.cpu example.stencil_mpi.sim PROPERTIES
                     PASS_REGULAR_EXPRESSION "on 4 ranks: 0 cells wrong")
