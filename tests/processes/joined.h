/* Checks an intercommunicator between two jobs, however it was made. */
#include "../harness/check.h"

static void check_pairs(MPI_Comm inter, int remote_size) {
    static int out[1 << 16], in[LENGTH(out)];
    int found;
    MPI_Request sends[remote_size];
    MPI_Comm_remote_size(inter, &found), CHECK_EQUAL(found, remote_size);
    out[LENGTH(out) - 1] = rank_in(inter);
    for (int to = 0; to < remote_size; to++) MPI_Isend(out, LENGTH(out), MPI_INT, to, 0, inter, &sends[to]);
    for (int from = 0; from < remote_size; from++)
        MPI_Recv(in, LENGTH(in), MPI_INT, from, 0, inter, MPI_STATUS_IGNORE), CHECK_EQUAL(in[LENGTH(in) - 1], from);
    MPI_Waitall(remote_size, sends, MPI_STATUSES_IGNORE);
}

/* Merges the jobs, and then makes an intercommunicator that cuts across them. */
static void check_joined(MPI_Comm inter, int remote_size, int high) {
    MPI_Comm merged, half, across;
    int one = 1, all;
    check_pairs(inter, remote_size);
    MPI_Intercomm_merge(inter, high, &merged);
    int place = rank_in(merged);
    CHECK_EQUAL(place, rank_in(inter) + (high ? remote_size : 0));
    MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, merged), CHECK_EQUAL(all, size_of(inter) + remote_size);
    MPI_Comm_split(merged, place % 2, 0, &half);
    MPI_Intercomm_create(half, 0, merged, !(place % 2), 0, &across);
    check_pairs(across, all - size_of(half));
    MPI_Comm_free(&across), MPI_Comm_free(&half), MPI_Comm_free(&merged);
}
