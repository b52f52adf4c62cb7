/* Rank 0 waits in a barrier while the last rank computes. */
#include "../harness/check.h"
#include <unistd.h>

int main(void) {
    begin(MPI_THREAD_SINGLE);
    /* The last rank begins only once the others are about to wait. */
    MPI_Allreduce(MPI_IN_PLACE, &next, 1, MPI_INT, MPI_SUM, WORLD);
    if (rank == size - 1) usleep(500000);
    MPI_Barrier(WORLD);
    MPI_Finalize();
}
