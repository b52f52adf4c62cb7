/* The wait and test family, cancellation, generalized requests and the fields of a status. */
#include "../harness/check.h"

enum { RECEIVES = 3, SLOTS = 5 };
static MPI_Request requests[SLOTS];
static MPI_Status statuses[SLOTS];
static int values[RECEIVES], flag, which, indices[SLOTS];

/* Receives with tags 0 to 2, the second one persistent; then a null request and an inactive one. */
static void post(void) {
    MPI_Irecv(&values[0], 1, MPI_INT, previous, 0, WORLD, &requests[0]);
    MPI_Recv_init(&values[1], 1, MPI_INT, previous, 1, WORLD, &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Irecv(&values[2], 1, MPI_INT, previous, 2, WORLD, &requests[2]);
    requests[3] = MPI_REQUEST_NULL;
    MPI_Recv_init(NULL, 0, MPI_INT, previous, 9, WORLD, &requests[4]);
    memset(values, -1, sizeof values);
}

static void send(int tag) {
    MPI_Barrier(WORLD);
    MPI_Send(&tag, 1, MPI_INT, next, tag, WORLD);
}

static void check_empty(const MPI_Status *status) {
    int cancelled;
    MPI_Test_cancelled(status, &cancelled);
    CHECK(status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG);
    CHECK(!count_of(status, MPI_BYTE) && !cancelled);
}

static void clear_up(void) {
    for (int tag = 0; tag < RECEIVES; tag++) CHECK_EQUAL(values[tag], tag);
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[2] == MPI_REQUEST_NULL);
    MPI_Request_free(&requests[1]), MPI_Request_free(&requests[4]);
}

static void any(int blocking) {
    post();
    MPI_Testany(SLOTS, requests, &which, &flag, statuses);
    CHECK(!flag && which == MPI_UNDEFINED);
    for (int tag = RECEIVES - 1; tag >= 0; tag--) {
        send(tag);
        if (blocking) MPI_Waitany(SLOTS, requests, &which, statuses);
        else {
            do MPI_Request_get_status_any(SLOTS, requests, &which, &flag, statuses);
            while (!flag);
            CHECK(which == tag && statuses->MPI_TAG == tag);
            MPI_Testany(SLOTS, requests, &which, &flag, statuses);
        }
        CHECK(which == tag && statuses->MPI_TAG == tag && statuses->MPI_SOURCE == previous);
    }
    if (blocking) MPI_Waitany(SLOTS, requests, &which, statuses);
    else MPI_Testany(SLOTS, requests, &which, &flag, statuses), CHECK(flag);
    CHECK_EQUAL(which, MPI_UNDEFINED);
    check_empty(statuses);
    clear_up();
}

static void some(int blocking) {
    int count;
    post();
    MPI_Testsome(SLOTS, requests, &count, indices, statuses);
    CHECK_EQUAL(count, 0);
    send(2), send(1);
    do MPI_Request_get_status_some(SLOTS, requests, &count, indices, statuses);
    while (count < 2);
    (blocking ? MPI_Waitsome : MPI_Testsome)(SLOTS, requests, &count, indices, statuses);
    CHECK(count == 2 && indices[0] == 1 && indices[1] == 2 && statuses[0].MPI_TAG == 1 && statuses[1].MPI_TAG == 2);
    send(0);
    do (blocking ? MPI_Waitsome : MPI_Testsome)(SLOTS, requests, &count, indices, MPI_STATUSES_IGNORE);
    while (!blocking && !count);
    CHECK(count == 1 && indices[0] == 0);
    (blocking ? MPI_Waitsome : MPI_Testsome)(SLOTS, requests, &count, indices, statuses);
    CHECK_EQUAL(count, MPI_UNDEFINED);
    clear_up();
}

static void all(int blocking) {
    post();
    send(0);
    do MPI_Request_get_status(requests[0], &flag, statuses);
    while (!flag);
    MPI_Testall(SLOTS, requests, &flag, statuses);
    CHECK(!flag && requests[0] != MPI_REQUEST_NULL);
    send(1), send(2);
    if (blocking) MPI_Waitall(SLOTS, requests, statuses);
    else {
        do MPI_Request_get_status_all(SLOTS, requests, &flag, MPI_STATUSES_IGNORE);
        while (!flag);
        MPI_Testall(SLOTS, requests, &flag, statuses), CHECK(flag);
    }
    for (int tag = 0; tag < RECEIVES; tag++) CHECK_EQUAL(statuses[tag].MPI_TAG, tag);
    check_empty(&statuses[3]), check_empty(&statuses[4]);
    MPI_Wait(&requests[1], statuses), check_empty(statuses);
    MPI_Test(&requests[0], &flag, statuses), check_empty(statuses), CHECK(flag);
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
    clear_up();
}

static void a_cancelled_receive_leaves_the_message_to_the_next(void) {
    post();
    for (int tag = 0; tag < 2; tag++) {
        MPI_Cancel(&requests[tag]);
        MPI_Wait(&requests[tag], statuses);
        MPI_Test_cancelled(statuses, &flag), CHECK(flag);
    }
    send(0), send(1), send(2);
    MPI_Start(&requests[1]);
    MPI_Recv(&values[0], 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    do MPI_Request_get_status(requests[2], &flag, MPI_STATUS_IGNORE);
    while (!flag);
    MPI_Cancel(&requests[2]);
    MPI_Waitall(SLOTS, requests, statuses);
    for (int tag = 1; tag < RECEIVES; tag++) MPI_Test_cancelled(&statuses[tag], &flag), CHECK(!flag);
    clear_up();
}

static void a_freed_send_still_arrives(void) {
    static char out[1 << 20], in[sizeof out];
    memset(out, 5, sizeof out);
    MPI_Isend(out, sizeof out, MPI_CHAR, next, 0, WORLD, requests);
    MPI_Request_free(requests);
    CHECK(*requests == MPI_REQUEST_NULL);
    MPI_Recv(in, sizeof in, MPI_CHAR, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
}

/* Each callback appends its letter to the log that is its state. */
static int on_query(void *log, MPI_Status *status) {
    strcat(log, "q");
    MPI_Status_set_source(status, 41), MPI_Status_set_tag(status, 42);
    MPI_Status_set_cancelled(status, strchr(log, 'c') != NULL);
    return MPI_Status_set_elements(status, MPI_INT, 43);
}

static int on_free(void *log) { return strcat(log, "f"), MPI_SUCCESS; }
static int on_cancel(void *log, int complete) { return strcat(log, complete ? "C" : "c"), MPI_SUCCESS; }

static void a_generalized_request_calls_back_in_order(void) {
    char log[9] = "";
    MPI_Grequest_start(on_query, on_free, on_cancel, log, requests);
    MPI_Test(requests, &flag, statuses), CHECK(!flag);
    MPI_Cancel(requests);
    MPI_Grequest_complete(*requests);
    MPI_Cancel(requests);
    MPI_Request_get_status(*requests, &flag, statuses), CHECK(flag);
    MPI_Wait(requests, statuses);
    CHECK(!strcmp(log, "cCqqf") && *requests == MPI_REQUEST_NULL && count_of(statuses, MPI_INT) == 43);
    MPI_Status_get_source(statuses, &which), CHECK_EQUAL(which, 41);
    MPI_Status_get_tag(statuses, &which), CHECK_EQUAL(which, 42);
    MPI_Test_cancelled(statuses, &flag), CHECK(flag);
    MPI_Status_set_error(statuses, MPI_ERR_IO), MPI_Status_get_error(statuses, &which);
    CHECK_EQUAL(which, MPI_ERR_IO);
}

static void a_generalized_request_that_was_let_go_is_freed_on_completion(void) {
    char log[9] = "";
    MPI_Grequest_start(on_query, on_free, on_cancel, log, requests);
    MPI_Request copy = *requests;
    MPI_Request_free(requests);
    CHECK(!strcmp(log, ""));
    MPI_Grequest_complete(copy);
    CHECK(!strcmp(log, "f"));
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    for (int blocking = 0; blocking < 2; blocking++) RUN(any(blocking)), RUN(some(blocking)), RUN(all(blocking));
    RUN(a_cancelled_receive_leaves_the_message_to_the_next());
    RUN(a_freed_send_still_arrives());
    RUN(a_generalized_request_calls_back_in_order());
    RUN(a_generalized_request_that_was_let_go_is_freed_on_completion());
    return MPI_Finalize();
}
