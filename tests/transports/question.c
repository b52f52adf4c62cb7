/* question COMMAND: rank 0 asks and rank 1 answers, twice. In between, rank 0 runs the shell command, which may
 * cut a wire while nothing is in flight. */
#include "pattern.h"

int main(int argc, char **argv) {
    begin(MPI_THREAD_SINGLE);
    CHECK(argc == 2 && size == 2);
    for (int round = 0, answer = -1; round < 2; round++) {
        if (rank == 0 && round == 1) CHECK_EQUAL(system(argv[1]), 0);
        if (rank == 0) MPI_Send(&round, 1, MPI_INT, 1, 0, WORLD);
        MPI_Recv(&answer, 1, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&answer, 1, MPI_INT, 0, 0, WORLD);
        CHECK_EQUAL(answer, round);
    }
    return MPI_Finalize();
}
