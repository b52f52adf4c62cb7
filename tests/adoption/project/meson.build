project('adoption', 'c', 'cpp', 'fortran')
mpiexec = find_program('mpiexec')

foreach language, source : {'c': 'sum.c', 'cpp': 'sum.cpp', 'fortran': 'sum.f90'}
  program = executable('sum_' + language, source, dependencies: dependency('mpi', language: language))
  test(language, mpiexec, args: ['-n', '4', program], timeout: 120)
endforeach
