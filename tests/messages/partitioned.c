/* Partitioned sends around a ring, cut differently on the two sides. */
#include "../harness/check.h"

enum { MOST = 12 * 5000, TAG = 3 };
static int out[MOST], in[2 * MOST];

/* The receiver keeps its items `spacing` integers apart. */
static void ring(int items, int sent_as, int received_as, int spacing) {
    MPI_Request pair[2];
    MPI_Status statuses[2];
    MPI_Datatype spaced;
    int each = items / received_as, arrived;
    MPI_Type_create_resized(MPI_INT, 0, spacing * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Precv_init(in, received_as, each, spaced, previous, TAG, WORLD, MPI_INFO_NULL, &pair[0]);
    MPI_Psend_init(out, sent_as, items / sent_as, MPI_INT, next, TAG, WORLD, MPI_INFO_NULL, &pair[1]);
    MPI_Type_free(&spaced);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, pair);
        MPI_Parrived(pair[0], 0, &arrived);
        CHECK(!arrived);
        MPI_Barrier(WORLD);
        for (int at = 0; at < items; at++) out[at] = at + rank + round;
        if (round == 0) for (int part = sent_as - 1; part >= 0; part--) MPI_Pready(part, pair[1]);
        if (round == 1) MPI_Pready_range(0, sent_as - 1, pair[1]);
        if (round == 2) MPI_Pready_list(sent_as, (int[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, pair[1]);
        for (int part = 0; part < received_as; part++) {
            do MPI_Parrived(pair[0], part, &arrived);
            while (!arrived);
            for (int at = part * each; at < (part + 1) * each; at++) CHECK_EQUAL(in[at * spacing], at + previous + round);
        }
        MPI_Waitall(2, pair, statuses);
        CHECK(statuses->MPI_SOURCE == previous && statuses->MPI_TAG == TAG && count_of(statuses, MPI_INT) == items);
    }
    MPI_Request_free(&pair[0]), MPI_Request_free(&pair[1]);
}

static void pairs_match_in_the_order_of_their_making_and_never_a_plain_receive(void) {
    MPI_Request requests[4];
    int found;
    out[0] = 10, out[1] = 11;
    for (int at = 0; at < 2; at++) {
        MPI_Psend_init(&out[at], 1, 1, MPI_INT, next, TAG, WORLD, MPI_INFO_NULL, &requests[at]);
        MPI_Precv_init(&in[at], 1, 1, MPI_INT, previous, TAG, WORLD, MPI_INFO_NULL, &requests[2 + at]);
    }
    MPI_Startall(2, requests);
    MPI_Pready(0, requests[1]), MPI_Pready(0, requests[0]);
    MPI_Barrier(WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE), CHECK(!found);
    MPI_Startall(2, requests + 2);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(in[0] == 10 && in[1] == 11);
    for (int at = 0; at < 4; at++) MPI_Request_free(&requests[at]);
}

static void misuse_is_refused(void) {
    MPI_Request send, receive;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Psend_init(out, 2, 4, MPI_INT, next, TAG, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(in, 1, 6, MPI_INT, previous, TAG, WORLD, MPI_INFO_NULL, &receive);
    CHECK_FAILS(MPI_Pready(0, send), MPI_ERR_REQUEST);
    MPI_Start(&send), MPI_Start(&receive), MPI_Pready(0, send);
    CHECK_FAILS(MPI_Pready(0, send), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Pready(2, send), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Pready(0, receive), MPI_ERR_REQUEST);
    MPI_Pready(1, send);
    CHECK_FAILS(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Request_free(&send), MPI_Request_free(&receive);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    const int cuts[][2] = {{1, 1}, {4, 4}, {4, 3}, {1, 12}, {12, 2}};
    for (int cut = 0; cut < LENGTH(cuts); cut++)
        for (int spacing = 1; spacing <= 2; spacing++)
            for (int items = 0; items <= MOST; items = items ? items * 5000 : 12)
                RUN(ring(items, cuts[cut][0], cuts[cut][1], spacing));
    RUN(pairs_match_in_the_order_of_their_making_and_never_a_plain_receive());
    RUN(misuse_is_refused());
    return MPI_Finalize();
}
