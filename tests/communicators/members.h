/* Checks who is in a communicator by talking to them. */
#include "../harness/check.h"

/* `expected` are the world ranks of those whom `comm` addresses. All of them must call this too. */
static void check_members(MPI_Comm comm, int count, const int *expected) {
    int is_inter, addressed = size_of(comm), theirs, sum = 0, total;
    MPI_Comm_test_inter(comm, &is_inter);
    if (is_inter) MPI_Comm_remote_size(comm, &addressed);
    CHECK_EQUAL(addressed, count);
    MPI_Request sends[count];
    for (int to = 0; to < count; to++) MPI_Isend(&rank, 1, MPI_INT, to, 0, comm, &sends[to]), sum += expected[to];
    for (int from = 0; from < count; from++)
        MPI_Recv(&theirs, 1, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE), CHECK_EQUAL(theirs, expected[from]);
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
    MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQUAL(total, sum);
}

/* Lists the world ranks from `first` on, `step` apart, and returns how many there are. */
static int every(int first, int step, int *ranks) {
    int count = 0;
    for (int member = first; member >= 0 && member < size; member += step) ranks[count++] = member;
    return count;
}

static void check_every_and_free(MPI_Comm comm, int first, int step) {
    int ranks[size];
    check_members(comm, every(first, step, ranks), ranks);
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
}
