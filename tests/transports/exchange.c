/* Every rank swaps messages with every other, all at once, at lengths around the transports' limits. */
#include "pattern.h"

static const int LENGTHS[] = {0, 1, 187, 189, 4095, 8192, 8193, 16385, 65536, 65537, 300001};

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Request *requests = calloc(2 * size, sizeof *requests);
    for (int round = 0; round < LENGTH(LENGTHS); round++) {
        size_t length = LENGTHS[round];
        unsigned char *out = malloc(length + 1), *in = malloc(size * length + 3);
        fill(out + 1, length, rank + round);
        for (int peer = 0; peer < size; peer++) {
            MPI_Isend(out + 1, length, MPI_BYTE, peer, round, WORLD, &requests[peer]);
            MPI_Irecv(in + 3 + peer * length, length, MPI_BYTE, peer, round, WORLD, &requests[size + peer]);
        }
        MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE);
        for (int peer = 0; peer < size; peer++) CHECK(holds(in + 3 + peer * length, length, peer + round));
        free(out), free(in);
    }
    return MPI_Finalize();
}
