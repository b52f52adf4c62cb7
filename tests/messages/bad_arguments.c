/* Bad arguments give the standard's class, and leave MPI usable. With an argument, the first one is fatal. */
#include "../harness/check.h"

static int data[1 << 18], flag;
static MPI_Request request;

static void envelopes(void) {
    CHECK_FAILS(MPI_Send(data, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Isend(data, 1, MPI_INT, -77, 0, WORLD, &request), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Irecv(data, 1, MPI_INT, size, 0, WORLD, &request), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Iprobe(size, 0, WORLD, &flag, MPI_STATUS_IGNORE), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    CHECK_FAILS(MPI_Recv(data, 1, MPI_INT, 0, -77, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    CHECK_FAILS(MPI_Sendrecv(data, 1, MPI_INT, rank, 0, data + 1, 1, MPI_INT, size, 0, WORLD, MPI_STATUS_IGNORE),
                MPI_ERR_RANK);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE), CHECK(!flag);
}

static void buffers(void) {
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    CHECK_FAILS(MPI_Send(data, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Send(data, 1, uncommitted, 0, 0, WORLD), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Type_free(&uncommitted);
}

static void handles(void) {
    MPI_Comm comm;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm freed = comm;
    MPI_Comm_free(&comm);
    CHECK_FAILS(MPI_Send(data, 1, MPI_INT, 0, 0, freed), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Mrecv(data, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);

    MPI_Irecv(data, 1, MPI_INT, rank, 0, WORLD, &request);
    MPI_Request stale = request;
    CHECK_FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
    MPI_Send(&rank, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_FAILS(MPI_Wait(&stale, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Waitany(1, &stale, &flag, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Cancel(&stale), MPI_ERR_REQUEST);
    CHECK_FAILS(MPI_Request_free(&request), MPI_ERR_REQUEST);

    MPI_Recv_init(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Start(&request);
    CHECK_FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
    stale = request;
    MPI_Request_free(&request);
    CHECK_FAILS(MPI_Test(&stale, &flag, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
}

/* The error of a request goes to its own communicator, while that of MPI_COMM_SELF would be fatal. */
static void truncation(int count) {
    static int in[LENGTH(data)];
    MPI_Request sends[3], receives[2];
    MPI_Status statuses[2];
    for (int tag = 0; tag < 3; tag++) MPI_Isend(data, count, MPI_INT, next, tag, WORLD, &sends[tag]);
    in[count - 1] = 99;
    CHECK_FAILS(MPI_Recv(in, count - 1, MPI_INT, previous, 0, WORLD, statuses), MPI_ERR_TRUNCATE);
    CHECK(statuses->MPI_SOURCE == previous && statuses->MPI_TAG == 0);
    MPI_Irecv(in, count - 1, MPI_INT, previous, 1, WORLD, receives);
    CHECK_FAILS(MPI_Wait(receives, statuses), MPI_ERR_TRUNCATE);

    MPI_Irecv(in, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &receives[0]);
    MPI_Irecv(in, count - 1, MPI_INT, previous, 2, WORLD, &receives[1]);
    statuses[0].MPI_ERROR = MPI_ERR_OTHER;
    CHECK_FAILS(MPI_Waitall(2, receives, statuses), MPI_ERR_IN_STATUS);
    CHECK_FAILS(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_FAILS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_EQUAL(in[count - 1], 99);
    CHECK_FAILS(MPI_Waitall(3, sends, MPI_STATUSES_IGNORE), MPI_SUCCESS);
}

int main(int argc, char **) {
    begin(MPI_THREAD_SINGLE);
    if (argc == 1 || rank != 1) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    RUN(envelopes());
    RUN(buffers());
    RUN(truncation(2));
    RUN(truncation(LENGTH(data)));
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    RUN(handles());
    return MPI_Finalize();
}
