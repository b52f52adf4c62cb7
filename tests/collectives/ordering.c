/* What collectives promise beyond their data: waiting, overlapping, restarting, and the bits of sums. */
#include <math.h>
#include <time.h>
#include <unistd.h>

#include "../harness/check.h"

/* More calls than a communicator makes before it moves to shared memory. */
enum { WARM = 20 };

static MPI_Comm new_comm(int calls) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    while (calls--) MPI_Barrier(comm);
    return comm;
}

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The others wait long enough to fall asleep. */
static void nobody_leaves_a_barrier_before_the_latecomer_enters(int calls) {
    MPI_Comm comm = new_comm(calls);
    for (int latecomer = 0; latecomer < size; latecomer += 1 + size / 3) {
        if (rank == latecomer) usleep(15000);
        long long entered = nanoseconds();
        MPI_Barrier(comm);
        long long left = nanoseconds();
        MPI_Bcast(&entered, 1, MPI_LONG_LONG, latecomer, comm);
        CHECK(left >= entered);
    }
    MPI_Comm_free(&comm);
}

static void a_root_may_run_far_ahead_and_free_the_communicator(void) {
    MPI_Comm comm = new_comm(WARM);
    for (int k = 0; k < 50; k++) {
        int value = rank == 0 ? k : -1;
        if (rank != 0 && k % 46 == 0) usleep(15000);
        MPI_Bcast(&value, 1, MPI_INT, 0, comm);
        CHECK_EQUAL(value, k);
    }
    MPI_Comm_free(&comm);
}

static void many_may_be_under_way_around_blocking_ones(void) {
    enum { MANY = 60, LONG = 20000 };
    static int values[MANY][LONG];
    MPI_Request requests[MANY];
    MPI_Comm comm = new_comm(0);
    for (int k = 0; k < MANY; k++) {
        int count = k % 10 ? 1 : LONG, sum = 1;
        values[k][count - 1] = rank + k;
        if (k % 3) MPI_Iallreduce(MPI_IN_PLACE, values[k], count, MPI_INT, MPI_MAX, comm, &requests[k]);
        else MPI_Ibcast(values[k], count, MPI_INT, size - 1, comm, &requests[k]);
        if (k % 25 == 24) MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm), CHECK_EQUAL(sum, size);
    }
    MPI_Comm_free(&comm);
    for (int step = 0; step < MANY; step++) {
        int k = rank % 2 ? step : MANY - 1 - step;
        MPI_Wait(&requests[k], MPI_STATUS_IGNORE);
        CHECK_EQUAL(values[k][k % 10 ? 0 : LONG - 1], size - 1 + k);
    }
}

static void one_moves_on_while_its_rank_waits_for_a_message(void) {
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    if (rank == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    else MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    if (next != 0) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void blocking_and_nonblocking_ones_count_apart(void) {
    MPI_Request request;
    int sum = 1;
    if (rank % 2) MPI_Barrier(WORLD);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank % 2 == 0) MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(sum, size);
}

static void persistent_ones_restart_in_any_order(void) {
    int in, sum, largest;
    MPI_Request requests[2];
    MPI_Allreduce_init(&in, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Allreduce_init(&in, &largest, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 2 * WARM; round++) {
        in = rank + round;
        MPI_Start(&requests[rank % 2]), MPI_Start(&requests[1 - rank % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQUAL(sum, size * round + size * (size - 1) / 2), CHECK_EQUAL(largest, size - 1 + round);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* Only so many get shared memory. */
static void any_number_of_communicators_may_be_busy(void) {
    MPI_Comm comms[70];
    for (int k = 0; k < LENGTH(comms); k++) comms[k] = new_comm(WARM);
    for (int k = 0; k < LENGTH(comms); k++) {
        int sum = k;
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[k]);
        CHECK_EQUAL(sum, k * size);
        MPI_Comm_free(&comms[k]);
    }
}

/* Every rank, call, length and root must round these alike. */
static void sums_have_the_same_bits(void) {
    enum { SAMPLES = 16, LONG = 150000 };
    static double in[LONG], out[LONG], first[SAMPLES];
    uint64_t seed = rank;
    for (int k = 0; k < LONG; k++)
        in[k] = k < SAMPLES ? ldexp(draw(&seed, 1 << 30) / 7.0 - 7e7, draw(&seed, 8)) : in[k - SAMPLES];
    MPI_Comm comm = new_comm(0);
    MPI_Allreduce(in, first, SAMPLES, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Bcast(first, SAMPLES, MPI_DOUBLE, 0, comm);
    for (int call = 0; call < WARM + 4; call++) {
        int count = (int[]){SAMPLES, 6000, LONG}[call % 3], root = call % size;
        if (call % 2) MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, comm);
        else MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, root, comm);
        for (int k = 0; k < count && (call % 2 || rank == root); k++) CHECK(out[k] == first[k % SAMPLES]);
    }
    MPI_Comm_free(&comm);
}

/* Its size, 12 bytes, is neither its extent nor a power of two. */
static void a_padded_type_is_reduced(int calls, int count) {
    struct { double value; int index; } *pairs = malloc(count * sizeof *pairs);
    MPI_Comm comm = new_comm(calls);
    for (int k = 0; k < count; k++) pairs[k].value = (k + rank) % size + k, pairs[k].index = rank;
    MPI_Allreduce(MPI_IN_PLACE, pairs, count, MPI_DOUBLE_INT, MPI_MINLOC, comm);
    for (int k = 0; k < count; k++) CHECK(pairs[k].value == k && (k + pairs[k].index) % size == 0);
    MPI_Comm_free(&comm);
    free(pairs);
}

/* Long enough to go round the ring of segments that scattered data passes through. */
static void a_long_scattered_broadcast_arrives(void) {
    enum { INTS = 700001 };
    static int data[2 * INTS];
    MPI_Datatype every_other;
    MPI_Comm comm = new_comm(0);
    MPI_Type_vector(INTS, 1, 1 + (rank % 3 < 2), MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    for (int k = 0; rank == 0 && k < INTS; k++) data[2 * k] = k;
    MPI_Bcast(data, 1, every_other, 0, comm);
    for (int k = 0; k < INTS; k++) CHECK_EQUAL(data[k * (1 + (rank % 3 < 2))], k);
    MPI_Type_free(&every_other), MPI_Comm_free(&comm);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    for (int calls = 0; calls <= WARM; calls += WARM) {
        nobody_leaves_a_barrier_before_the_latecomer_enters(calls);
        a_padded_type_is_reduced(calls, 3), a_padded_type_is_reduced(calls, 20001);
    }
    a_root_may_run_far_ahead_and_free_the_communicator();
    many_may_be_under_way_around_blocking_ones();
    one_moves_on_while_its_rank_waits_for_a_message();
    blocking_and_nonblocking_ones_count_apart();
    persistent_ones_restart_in_any_order();
    if (size < 4) any_number_of_communicators_may_be_busy();
    sums_have_the_same_bits();
    a_long_scattered_broadcast_arrives();
    MPI_Finalize();
}
