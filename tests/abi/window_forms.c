/* The large-count forms of one-sided calls, and what a window can be asked. */
#include "../harness/check.h"

static void transfers(MPI_Win win) {
    const int five = 5;
    int got;
    MPI_Request request;
    MPI_Put_c(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Rput_c(&five, 1, MPI_INT, next, 1, 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush_all(win);
    MPI_Accumulate_c(&five, 1, MPI_INT, next, 1, 1, MPI_INT, MPI_SUM, win);
    MPI_Raccumulate_c(&five, 1, MPI_INT, next, 1, 1, MPI_INT, MPI_SUM, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Get_accumulate_c(&five, 1, MPI_INT, &got, 1, MPI_INT, next, 1, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_flush_local_all(win);
    CHECK_EQUAL(got, 15);
    MPI_Rget_accumulate_c(&five, 1, MPI_INT, &got, 1, MPI_INT, next, 1, 1, MPI_INT, MPI_SUM, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, 20);
    MPI_Win_flush_all(win);
    MPI_Get_c(&got, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Win_flush_local_all(win);
    CHECK_EQUAL(got, rank);
    MPI_Rget_c(&got, 1, MPI_INT, next, 1, 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, 25);
}

static void use_and_free(MPI_Win win, const int *cells) {
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Info hints;
    int length;
    MPI_Win_lock_all(0, win);
    RUN(transfers(win));
    MPI_Win_sync(win);
    CHECK(cells[0] == previous && cells[1] == 25);
    MPI_Win_unlock_all(win);

    MPI_Win_set_name(win, "cells");
    MPI_Win_get_name(win, name, &length);
    CHECK(!strcmp(name, "cells") && length == 5);
    MPI_Win_get_info(win, &hints);
    CHECK_EQUAL(MPI_Win_set_info(win, hints), MPI_SUCCESS);
    MPI_Info_free(&hints);
    MPI_Win_free(&win);
}

int main(void) {
    int own[2], *cells, *queried;
    MPI_Aint bytes, unit;
    MPI_Win win;
    begin(MPI_THREAD_SINGLE);
    MPI_Win_create_c(own, sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    use_and_free(win, own);
    MPI_Win_allocate_c(sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &cells, &win);
    use_and_free(win, cells);
    MPI_Win_allocate_shared_c(sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &cells, &win);
    MPI_Win_shared_query_c(win, rank, &bytes, &unit, &queried);
    CHECK(bytes == sizeof own && unit == sizeof(int) && queried == cells);
    use_and_free(win, cells);
    MPI_Finalize();
}
