/* mistakes: bad arguments return their error class.
 * mistakes CASE CALLS: two ranks disagree, after so many good calls, and the default handler ends the job. */
#include "../harness/check.h"

static int in[64], out[64];

static void bad_arguments(void) {
    int counts[] = {1, -1}, good[] = {1, 1}, displacements[] = {0, 1};
    MPI_Datatype types[] = {MPI_INT, MPI_DATATYPE_NULL}, loose;
    MPI_Request request;
    MPI_Comm inter;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(2, MPI_INT, &loose);
    CHECK_FAILS(MPI_Bcast(in, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    CHECK_FAILS(MPI_Ibcast(in, 1, MPI_INT, MPI_ROOT, WORLD, &request), MPI_ERR_ROOT);
    CHECK_FAILS(MPI_Bcast(in, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Bcast(in, 1, loose, 0, WORLD), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Allgather(in, 1, MPI_INT, NULL, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Allgatherv(in, 1, MPI_INT, out, counts, displacements, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Allgatherv(in, 1, MPI_INT, out, NULL, displacements, MPI_INT, WORLD), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Alltoallw(in, good, displacements, types, out, good, displacements, types, WORLD), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, next, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, next, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
    CHECK_FAILS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    CHECK_FAILS(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_BXOR, WORLD), MPI_ERR_OP);
    CHECK_FAILS(MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Alltoall_c(in, INT64_MAX / 4, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);

    MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, next, 0, &inter);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, inter), MPI_ERR_BUFFER);
    MPI_Comm_free(&inter), MPI_Type_free(&loose);

    /* A short receiver hears of it, through its request too, and later calls still work. */
    for (int call = 0; call < 20; call++) {
        CHECK_FAILS(MPI_Bcast(in, 2 - rank, MPI_INT, 0, WORLD), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        MPI_Ibcast(in, 1 + rank, MPI_INT, 0, WORLD, &request);
        CHECK_FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), rank ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
        CHECK_FAILS(MPI_Allreduce(good, out, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
        CHECK_EQUAL(out[0], 2);
    }
}

static void disagree(const char *how, int calls) {
    while (calls--) MPI_Barrier(WORLD);
    if (!strcmp(how, "kind") && rank == 0) MPI_Barrier(WORLD);
    if (!strcmp(how, "kind") && rank == 1) MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, WORLD);
    if (!strcmp(how, "size")) MPI_Bcast(in, 1 + rank, MPI_INT, 0, WORLD);
    if (!strcmp(how, "root")) MPI_Bcast(in, 1, MPI_INT, next, WORLD);
}

int main(int argc, char **argv) {
    begin(MPI_THREAD_SINGLE);
    CHECK_EQUAL(size, 2);
    if (argc == 3) disagree(argv[1], atoi(argv[2]));
    else bad_arguments();
    MPI_Finalize();
}
