! Succeeds only as one of four ranks on Obelia.
program sum_of_ranks
  use mpi
  implicit none
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: version
  integer :: length, rank, total, error
  call MPI_Init(error)
  call MPI_Get_library_version(version, length, error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
  if (total /= 6 .or. version(1:6) /= 'Obelia') error stop
end program
