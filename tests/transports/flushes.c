/* flushes COMMAND: rank 0 puts to rank 1 and adds to a counter there, and flushes. Once, between the operations
 * and their flush, it runs the shell command, which may cut a wire. */
#include <unistd.h>

#include "pattern.h"

enum { ROUNDS = 8, BLOCK = 600001, BLOCKS = 8, ADDS = 50 };

int main(int argc, char **argv) {
    static unsigned char out[BLOCKS][BLOCK];
    struct { long counter; unsigned char blocks[BLOCKS][BLOCK]; } *exposed;
    long one = 1;
    MPI_Win win;
    begin(MPI_THREAD_SINGLE);
    CHECK(argc == 2 && size == 2);
    MPI_Win_allocate(sizeof *exposed, 1, MPI_INFO_NULL, WORLD, &exposed, &win);
    exposed->counter = 0;
    MPI_Barrier(WORLD);
    MPI_Win_lock_all(0, win);
    /* If it cannot be reached, the target leaves the report to the origin. */
    if (rank == 1) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < ROUNDS; round++) {
        for (int block = 0; rank == 0 && block < BLOCKS; block++) {
            fill(out[block], BLOCK, round + block);
            MPI_Put(out[block], BLOCK, MPI_BYTE, 1, sizeof(long) + block * BLOCK, BLOCK, MPI_BYTE, win);
            for (int add = 0; add < ADDS; add++) MPI_Accumulate(&one, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, win);
            if (round == ROUNDS / 2 && block == BLOCKS / 2) CHECK_EQUAL(system(argv[1]), 0);
        }
        MPI_Win_flush(1, win);
        if (MPI_Barrier(WORLD) != MPI_SUCCESS) pause();
        MPI_Win_sync(win);
        for (int block = 0; rank == 1 && block < BLOCKS; block++) CHECK(holds(exposed->blocks[block], BLOCK, round + block));
        if (rank == 1) CHECK_EQUAL(exposed->counter, (round + 1) * BLOCKS * ADDS);
        MPI_Barrier(WORLD);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
