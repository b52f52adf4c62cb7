/* Threads that send, receive, probe and complete each other's requests at once. */
#include <pthread.h>

#include "../harness/check.h"

enum { THREADS = 4, MESSAGES = 300, LONG = 30000 };
static MPI_Comm comms[THREADS];
static MPI_Request shared;
static int parts[THREADS];
static long long claimed[THREADS];

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (long thread = 0; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, work, (void *)thread);
    for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
}

static void *pass_along(void *argument) {
    int thread = (long)argument, *out = calloc(LONG, sizeof(int)), *in = calloc(LONG, sizeof(int));
    for (int number = 0; number < MESSAGES; number++) {
        int count = number % 20 ? 1 : LONG;
        out[count - 1] = number * THREADS + thread;
        MPI_Sendrecv(out, count, MPI_INT, next, thread, in, count, MPI_INT, previous, thread, comms[thread],
                     MPI_STATUS_IGNORE);
        CHECK_EQUAL(in[count - 1], out[count - 1]);
    }
    free(out), free(in);
    return NULL;
}

static void *claim_any(void *argument) {
    for (int number = 0, value; number < MESSAGES; number++) {
        MPI_Message message;
        MPI_Status status;
        MPI_Bsend(&number, 1, MPI_INT, next, number, WORLD);
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
        MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, status.MPI_TAG);
        claimed[(long)argument] += value;
    }
    return NULL;
}

static void *ready_a_partition(void *argument) {
    parts[(long)argument] = (long)argument + 1;
    return MPI_Pready((long)argument, shared), NULL;
}

static void each_thread_readies_a_partition(void) {
    int in[THREADS];
    MPI_Request receive;
    MPI_Psend_init(parts, THREADS, 1, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &shared);
    MPI_Precv_init(in, 1, THREADS, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &receive);
    MPI_Start(&shared), MPI_Start(&receive);
    in_threads(ready_a_partition);
    MPI_Wait(&shared, MPI_STATUS_IGNORE), MPI_Wait(&receive, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, parts, sizeof in));
    MPI_Request_free(&shared), MPI_Request_free(&receive);
}

static int on_query(void *, MPI_Status *status) { return MPI_Status_set_tag(status, 5); }
static int on_free(void *) { return MPI_SUCCESS; }
static int on_cancel(void *, int) { return MPI_SUCCESS; }

/* The pause lets the waiter fall asleep. */
static void *end_later(void *cancels) {
    MPI_Request request = shared;
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    return cancels ? MPI_Cancel(&request) : MPI_Grequest_complete(request), NULL;
}

static void another_thread_ends_a_wait(long cancels) {
    pthread_t helper;
    MPI_Status status;
    int cancelled;
    if (cancels) MPI_Irecv(NULL, 0, MPI_INT, previous, 0, WORLD, &shared);
    else MPI_Grequest_start(on_query, on_free, on_cancel, NULL, &shared);
    MPI_Request request = shared;
    pthread_create(&helper, NULL, end_later, (void *)cancels);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancels ? cancelled : status.MPI_TAG == 5);
    pthread_join(helper, NULL);
}

int main(void) {
    begin(MPI_THREAD_MULTIPLE);
    for (int thread = 0; thread < THREADS; thread++) comms[thread] = WORLD;
    RUN(in_threads(pass_along));
    for (int thread = 0; thread < THREADS; thread++) MPI_Comm_dup(WORLD, &comms[thread]);
    RUN(in_threads(pass_along));
    for (int thread = 0; thread < THREADS; thread++) MPI_Comm_free(&comms[thread]);

    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    RUN(in_threads(claim_any));
    CHECK_EQUAL(claimed[0] + claimed[1] + claimed[2] + claimed[3], THREADS * MESSAGES * (MESSAGES - 1) / 2);
    RUN(each_thread_readies_a_partition());
    RUN(another_thread_ends_a_wait(0));
    RUN(another_thread_ends_a_wait(1));
    return MPI_Finalize();
}
