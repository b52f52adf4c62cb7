/* switches COUNT BYTES: each send offers its memory for reading, and each receive has a gap, so the
 * receiver must switch the transfer to frames. The leak check at the end counts what is left. */
#include "pattern.h"

enum { WINDOW = 20 };

int main(int argc, char **argv) {
    begin(MPI_THREAD_SINGLE);
    CHECK(argc == 3 && size == 2);
    int count = atoi(argv[1]), bytes = atoi(argv[2]), stride = bytes + 1;
    unsigned char *buffers = calloc(WINDOW, stride);
    MPI_Request requests[WINDOW];
    MPI_Datatype gapped;
    MPI_Type_indexed(2, (int[]){bytes - 1, 1}, (int[]){0, bytes}, MPI_BYTE, &gapped);
    MPI_Type_commit(&gapped);
    for (int first = 0; first < count; first += WINDOW) {
        for (int slot = 0; slot < WINDOW; slot++) {
            unsigned char *buffer = buffers + slot * stride;
            if (rank == 0) {
                buffer[0] = buffer[bytes - 1] = first + slot;
                MPI_Isend(buffer, bytes, MPI_BYTE, 1, 0, WORLD, &requests[slot]);
            } else {
                MPI_Irecv(buffer, 1, gapped, 0, 0, WORLD, &requests[slot]);
            }
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        for (int slot = 0; rank == 1 && slot < WINDOW; slot++) {
            unsigned char *buffer = buffers + slot * stride, mark = first + slot;
            CHECK(buffer[0] == mark && buffer[bytes - 1] == 0 && buffer[bytes] == mark);
        }
    }
    MPI_Type_free(&gapped);
    return MPI_Finalize();
}
