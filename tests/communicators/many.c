/* 100,000 communicators are alive at once, and each carries its own message. */
#include "../harness/check.h"

enum { COMMS = 100000 };
static MPI_Comm comms[COMMS];
static MPI_Request receives[COMMS];
static int received[COMMS];

int main(void) {
    begin(MPI_THREAD_SINGLE);
    for (int at = 0; at < COMMS; at++) {
        MPI_Comm parent = at ? comms[at / 2] : WORLD;
        if (at % 1000) MPI_Comm_dup(parent, &comms[at]);
        else MPI_Comm_split(parent, 0, rank, &comms[at]);
        MPI_Irecv(&received[at], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[at], &receives[at]);
    }
    for (int at = COMMS - 1; at >= 0; at--) MPI_Send(&at, 1, MPI_INT, next, 0, comms[at]);
    MPI_Waitall(COMMS, receives, MPI_STATUSES_IGNORE);
    for (int at = 0; at < COMMS; at++) CHECK_EQUAL(received[at], at), MPI_Comm_free(&comms[at]);
    return MPI_Finalize();
}
