! The oldest Fortran interface of Obelia, generated from its tables.
! It reads the same in fixed and in free form.

@CLASSIC_CONSTANTS

@SENTINELS

      double precision MPI_WTIME, MPI_WTICK, PMPI_WTIME, PMPI_WTICK
      external MPI_WTIME, MPI_WTICK, PMPI_WTIME, PMPI_WTICK
      integer(kind=8) MPI_AINT_ADD, MPI_AINT_DIFF
      integer(kind=8) PMPI_AINT_ADD, PMPI_AINT_DIFF
      external MPI_AINT_ADD, MPI_AINT_DIFF
      external PMPI_AINT_ADD, PMPI_AINT_DIFF
