cmake_minimum_required(VERSION 3.18)
project(adoption C CXX Fortran)
find_package(MPI 3.1 REQUIRED)
enable_testing()

function(add_mpi_test language source)
  add_executable(sum_${language} ${source})
  target_link_libraries(sum_${language} MPI::MPI_${language})
  add_test(NAME ${language} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4 $<TARGET_FILE:sum_${language}>)
endfunction()

add_mpi_test(C sum.c)
add_mpi_test(CXX sum.cpp)
add_mpi_test(Fortran sum.f90)
