# Builds a program against Towpath in each way that its users do. A sanitized library would need the program
# to be sanitized too, and adds nothing here.
if(TOWPATH_SANITIZE)
    return()
endif()
foreach(name installed fetched example)
    towpath_test(package.${name} package cpu ${CMAKE_COMMAND} -E env CMAKE=${CMAKE_COMMAND} CC=${CMAKE_C_COMPILER}
                 CMAKE_GENERATOR=${CMAKE_GENERATOR} SOURCE=${PROJECT_SOURCE_DIR} BUILD=${PROJECT_BINARY_DIR}
                 CTEST=${CMAKE_CTEST_COMMAND} NVCC=${TOWPATH_NVCC} BINDIR=${CMAKE_INSTALL_BINDIR} LIBDIR=${CMAKE_INSTALL_LIBDIR} sh ${CMAKE_CURRENT_SOURCE_DIR}/${name}.sh)
endforeach()
