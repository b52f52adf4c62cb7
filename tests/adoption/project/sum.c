/* Succeeds only as one of four ranks on Obelia. */
#include <mpi.h>
#include <string.h>

int main(void) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, rank, sum;
    MPI_Init(NULL, NULL);
    MPI_Get_library_version(version, &length);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return sum != 6 || strncmp(version, "Obelia", 6) != 0;
}
