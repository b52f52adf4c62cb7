/* leave abort|exit: the last rank aborts with status 7, or exits unfinalized, while the others wait. */
#include <mpi.h>
#include <unistd.h>

#include "expect.h"

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        if (strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
        return 0;
    }
    pause();
    return 99;
}
