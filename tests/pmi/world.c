/* world SIZE: checks the world's size and talks to every rank. Rank 0 prints how many ranks share each
 * rank's node, and the library's name. */
#include <mpi.h>

#include "expect.h"

int main(int argc, char **argv) {
    int rank, size, sum, neighbours, length;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(size == atoi(argv[1]));
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == size * (size - 1) / 2);

    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    int all[size];
    MPI_Allgather(&neighbours, 1, MPI_INT, all, 1, MPI_INT, MPI_COMM_WORLD);

    static char library[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(library, &length);
    if (rank == 0) {
        for (int other = 0; other < size; other++) printf("%d ", all[other]);
        printf("%.*s\n", (int)strcspn(library, " (\t"), library);
    }
    return MPI_Finalize();
}
