/* Threads run collectives and make communicators, each on its own, in a different order on each rank. */
#include <pthread.h>
#include <unistd.h>

#include "../harness/check.h"

enum { THREADS = 3, ROUNDS = 20, LONG = 12000 };
static MPI_Comm comms[THREADS];

static void *work(void *argument) {
    int thread = (int)(intptr_t)argument, *values = malloc(LONG * sizeof(int));
    uint64_t seed = getpid() * THREADS + thread;
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm copy;
        MPI_Request requests[3];
        int count = round % 4 ? 1 : LONG, root = (round + thread) % size, word = rank == root ? thread : -1, sum = thread;
        for (int k = 0; k < count; k++) values[k] = k + rank + thread;
        usleep(draw(&seed, 300));
        MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_MAX, comms[thread], &requests[0]);
        MPI_Comm_idup(comms[thread], &copy, &requests[1]);
        MPI_Ibcast(&word, 1, MPI_INT, root, comms[thread], &requests[2]);
        if (round % 8) MPI_Barrier(comms[thread]);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy);
        CHECK_EQUAL(word, thread), CHECK_EQUAL(sum, thread * size);
        for (int k = 0; k < count; k++) CHECK_EQUAL(values[k], k + size - 1 + thread);
        MPI_Comm_free(&copy);
    }
    free(values);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    begin(MPI_THREAD_MULTIPLE);
    for (int t = 0; t < THREADS; t++) MPI_Comm_dup(WORLD, &comms[t]);
    for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, work, (void *)(intptr_t)((t + rank) % THREADS));
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    for (int t = 0; t < THREADS; t++) MPI_Comm_free(&comms[t]);
    MPI_Finalize();
}
