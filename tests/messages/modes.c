/* Every way to send and receive, around a ring, at sizes on both sides of each protocol's limits. */
#include "../harness/check.h"

static const int SIZES[] = {0, 1, 5, 300, 9000, 300000};
enum { MOST = 300000, TAG = 7 };
static int out[MOST], in[2 * MOST + 1];

typedef int Send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int StartSend(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
typedef int LargeSend(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
typedef int LargeStartSend(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static int round_number;

static void prepare(int count) {
    round_number++;
    for (int at = 0; at < count; at++) out[at] = at + 31 * rank + round_number, in[at] = -1;
    in[count] = -1;
}

static void verify(const int *data, int count, const MPI_Status *status) {
    for (int at = 0; at < count; at++) CHECK_EQUAL(data[at], at + 31 * previous + round_number);
    CHECK_EQUAL(in[count], -1);
    CHECK(status->MPI_SOURCE == previous && status->MPI_TAG == TAG && count_of(status, MPI_INT) == count);
}

/* A ready send needs its receive to be posted. */
static MPI_Request expect(int count) {
    MPI_Request request;
    prepare(count);
    MPI_Irecv(in, count + 1, MPI_INT, previous, TAG, WORLD, &request);
    MPI_Barrier(WORLD);
    return request;
}

static void arrives(MPI_Request request, int count) {
    MPI_Status status;
    MPI_Wait(&request, &status);
    CHECK(request == MPI_REQUEST_NULL);
    verify(in, count, &status);
}

static void blocking(int count) {
    Send *sends[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    LargeSend *large[] = {MPI_Send_c, MPI_Ssend_c, MPI_Rsend_c, MPI_Bsend_c};
    for (int mode = 0; mode < 8; mode++) {
        MPI_Request request = expect(count);
        if (mode < 4) sends[mode](out, count, MPI_INT, next, TAG, WORLD);
        else large[mode - 4](out, count, MPI_INT, next, TAG, WORLD);
        arrives(request, count);
    }
}

static void nonblocking(int count) {
    StartSend *sends[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
    LargeStartSend *large[] = {MPI_Isend_c, MPI_Issend_c, MPI_Irsend_c, MPI_Ibsend_c};
    for (int mode = 0; mode < 8; mode++) {
        MPI_Request send, request = expect(count);
        if (mode < 4) sends[mode](out, count, MPI_INT, next, TAG, WORLD, &send);
        else large[mode - 4](out, count, MPI_INT, next, TAG, WORLD, &send);
        arrives(request, count);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
}

static void persistent(int count) {
    StartSend *sends[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init, MPI_Bsend_init};
    LargeStartSend *large[] = {MPI_Send_init_c, MPI_Ssend_init_c, MPI_Rsend_init_c, MPI_Bsend_init_c};
    for (int mode = 0; mode < 8; mode++) {
        MPI_Request pair[2];
        MPI_Status statuses[2];
        if (mode < 4) {
            MPI_Recv_init(in, count, MPI_INT, previous, TAG, WORLD, &pair[0]);
            sends[mode](out, count, MPI_INT, next, TAG, WORLD, &pair[1]);
        } else {
            MPI_Recv_init_c(in, count, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &pair[0]);
            large[mode - 4](out, count, MPI_INT, next, TAG, WORLD, &pair[1]);
        }
        for (int again = 0; again < 2; again++) {
            prepare(count);
            MPI_Start(&pair[0]);
            MPI_Barrier(WORLD);
            MPI_Startall(1, &pair[1]);
            MPI_Waitall(2, pair, statuses);
            verify(in, count, &statuses[0]);
        }
        MPI_Request_free(&pair[0]), MPI_Request_free(&pair[1]);
    }
}

static void exchanges(int count) {
    for (int form = 0; form < 8; form++) {
        MPI_Status status;
        MPI_Request request = MPI_REQUEST_NULL;
        prepare(count);
#define APART out, count, MPI_INT, next, TAG, in, count, MPI_INT, previous, TAG, WORLD
#define REPLACING out, count, MPI_INT, next, TAG, previous, TAG, WORLD
        if (form == 0) MPI_Sendrecv(APART, &status);
        if (form == 1) MPI_Sendrecv_c(APART, &status);
        if (form == 2) MPI_Isendrecv(APART, &request);
        if (form == 3) MPI_Isendrecv_c(APART, &request);
        if (form == 4) MPI_Sendrecv_replace(REPLACING, &status);
        if (form == 5) MPI_Sendrecv_replace_c(REPLACING, &status);
        if (form == 6) MPI_Isendrecv_replace(REPLACING, &request);
        if (form == 7) MPI_Isendrecv_replace_c(REPLACING, &request);
        if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);
        verify(form < 4 ? in : out, count, &status);
    }
}

static void probes(int count) {
    for (int form = 0; form < 6; form++) {
        MPI_Request send, request = MPI_REQUEST_NULL;
        MPI_Message message = MPI_MESSAGE_NULL;
        MPI_Status status;
        int found = 0;
        prepare(count);
        MPI_Isend(out, count, MPI_INT, next, TAG, WORLD, &send);
        if (form == 0) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        else if (form == 1) while (!found) MPI_Iprobe(previous, TAG, WORLD, &found, &status);
        else if (form < 4) MPI_Mprobe(MPI_ANY_SOURCE, TAG, WORLD, &message, &status);
        else while (!found) MPI_Improbe(previous, MPI_ANY_TAG, WORLD, &found, &message, &status);
        CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == TAG && count_of(&status, MPI_INT) == count);

        MPI_Iprobe(previous, TAG, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK_EQUAL(found, form < 2);
        if (form == 0) MPI_Recv(in, count, MPI_INT, previous, TAG, WORLD, &status);
        if (form == 1) MPI_Recv_c(in, count, MPI_INT, previous, TAG, WORLD, &status);
        if (form == 2) MPI_Mrecv(in, count, MPI_INT, &message, &status);
        if (form == 3) MPI_Mrecv_c(in, count, MPI_INT, &message, &status);
        if (form == 4) MPI_Imrecv(in, count, MPI_INT, &message, &request);
        if (form == 5) MPI_Imrecv_c(in, count, MPI_INT, &message, &request);
        if (form >= 4) MPI_Wait(&request, &status);
        CHECK(message == MPI_MESSAGE_NULL);
        verify(in, count, &status);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
    }
}

static void a_transfer_outlives_its_datatype_and_communicator(int count) {
    MPI_Datatype every_other;
    MPI_Comm brief;
    MPI_Request pair[2];
    prepare(count);
    MPI_Comm_dup(WORLD, &brief);
    MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Irecv_c(in, 1, every_other, previous, TAG, brief, &pair[0]);
    MPI_Type_free(&every_other);
    MPI_Issend(out, count, MPI_INT, next, TAG, brief, &pair[1]);
    MPI_Comm_free(&brief);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    for (int at = 0; at < count; at++) CHECK_EQUAL(in[2 * at], at + 31 * previous + round_number);
}

static void a_synchronous_send_waits_for_its_receive(void) {
    MPI_Request send;
    int done;
    MPI_Issend(&rank, 1, MPI_INT, next, TAG, WORLD, &send);
    MPI_Probe(previous, TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(WORLD);
    MPI_Recv(in, 1, MPI_INT, previous, TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void from_nobody(MPI_Status *status) {
    CHECK(status->MPI_SOURCE == MPI_PROC_NULL && status->MPI_TAG == MPI_ANY_TAG && !count_of(status, MPI_INT));
    memset(status, 1, sizeof *status);
}

static void the_null_process_takes_and_gives_nothing(void) {
    MPI_Status status;
    MPI_Request request;
    MPI_Message message;
    MPI_Ssend(out, 1, MPI_INT, MPI_PROC_NULL, TAG, WORLD);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, TAG, WORLD, &status), from_nobody(&status);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, TAG, WORLD, &request);
    MPI_Wait(&request, &status), from_nobody(&status);
    MPI_Sendrecv_replace(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, WORLD, &status), from_nobody(&status);
    MPI_Probe(MPI_PROC_NULL, TAG, WORLD, &status), from_nobody(&status);
    MPI_Mprobe(MPI_PROC_NULL, TAG, WORLD, &message, &status), from_nobody(&status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(in, 1, MPI_INT, &message, &status), from_nobody(&status);
    CHECK(message == MPI_MESSAGE_NULL);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int at = 0; at < LENGTH(SIZES); at++) {
        RUN(blocking(SIZES[at]));
        RUN(nonblocking(SIZES[at]));
        RUN(persistent(SIZES[at]));
        RUN(exchanges(SIZES[at]));
        RUN(probes(SIZES[at]));
        RUN(a_transfer_outlives_its_datatype_and_communicator(SIZES[at]));
    }
    RUN(a_synchronous_send_waits_for_its_receive());
    RUN(the_null_process_takes_and_gives_nothing());
    return MPI_Finalize();
}
