/* leave abort|exit|spawn: while the others wait, the last rank aborts with status 7, exits unfinalized, or
 * spawns a rank that does so. */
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
        if (strcmp(argv[1], "exit") == 0) return 0;
        MPI_Comm child;
        MPI_Comm_spawn(argv[0], (char *[]){"exit", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &child,
                       MPI_ERRCODES_IGNORE);
    }
    pause();
    return 99;
}
