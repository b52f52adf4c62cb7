/* threads ROUNDS: threads make communicators at once, and each rank starts them in another order. */
#include <pthread.h>

#include "members.h"

enum { THREADS = 4, OVERLAPPED = 3 };
static MPI_Comm parents[THREADS];
static MPI_Group world;
static int rounds;

static void *create(void *argument) {
    int thread = (long)argument;
    for (int round = 0; round < rounds; round++) {
        MPI_Comm made[OVERLAPPED + 2];
        MPI_Request requests[OVERLAPPED];
        for (int at = 0; at < OVERLAPPED; at++) MPI_Comm_idup(parents[thread], &made[at], &requests[at]);
        MPI_Comm_create_group(WORLD, world, thread, &made[OVERLAPPED]);
        MPI_Comm_split(parents[thread], 0, rank, &made[OVERLAPPED + 1]);
        MPI_Waitall(OVERLAPPED, requests, MPI_STATUSES_IGNORE);
        for (int at = 0; at < LENGTH(made); at++) {
            int stamp = (round * THREADS + thread) * LENGTH(made) + at, theirs;
            MPI_Sendrecv(&stamp, 1, MPI_INT, next, 1, &theirs, 1, MPI_INT, previous, 1, made[at], MPI_STATUS_IGNORE);
            CHECK_EQUAL(theirs, stamp);
            if (at == round % LENGTH(made)) check_every_and_free(made[at], 0, 1);
            else MPI_Comm_free(&made[at]);
        }
    }
    return NULL;
}

int main(int, char **argv) {
    pthread_t threads[THREADS];
    begin(MPI_THREAD_MULTIPLE);
    rounds = atoi(argv[1]);
    MPI_Comm_group(WORLD, &world);
    for (int thread = 0; thread < THREADS; thread++) MPI_Comm_dup(WORLD, &parents[thread]);
    for (long at = 0; at < THREADS; at++) pthread_create(&threads[at], NULL, create, (void *)((at + rank) % THREADS));
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
    for (int thread = 0; thread < THREADS; thread++) MPI_Comm_free(&parents[thread]);
    MPI_Group_free(&world);
    return MPI_Finalize();
}
