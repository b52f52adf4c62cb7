/* Every kind of window under every kind of epoch. With an argument, only the case of that name runs. */
#include <stdatomic.h>
#include <unistd.h>

#include "../harness/check.h"

/* Long enough for every protocol: past the inline and the eager limit. */
enum { SLOTS = 100000 };
enum kind { CREATE, CREATE_ON_ALLOC_MEM, ALLOCATE, DYNAMIC, KINDS };

static MPI_Win win;
static long *mine, data[SLOTS], fetched[SLOTS];
static MPI_Aint *bases, unit;

static MPI_Aint at(int target, int slot) { return bases[target] + slot * unit; }
static long value(int origin, int slot) { return 1000000L * (origin + 1) + slot; }

static void open_window(enum kind kind) {
    MPI_Aint bytes = SLOTS * sizeof(long), base = 0;
    unit = kind == DYNAMIC ? sizeof(long) : 1;
    if (kind == CREATE || kind == DYNAMIC) mine = malloc(bytes);
    if (kind == CREATE_ON_ALLOC_MEM) MPI_Alloc_mem(bytes + 64, MPI_INFO_NULL, &mine), mine += 8;
    if (kind == ALLOCATE) MPI_Win_allocate(bytes, sizeof(long), MPI_INFO_NULL, WORLD, &mine, &win);
    else if (kind != DYNAMIC) MPI_Win_create(mine, bytes, sizeof(long), MPI_INFO_NULL, WORLD, &win);
    else MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win), MPI_Win_attach(win, mine, bytes), MPI_Get_address(mine, &base);
    memset(mine, 0, bytes);
    MPI_Allgather(&base, 1, MPI_AINT, bases, 1, MPI_AINT, WORLD);
}

static void close_window(enum kind kind) {
    MPI_Barrier(WORLD);
    if (kind == DYNAMIC) MPI_Win_detach(win, mine);
    MPI_Win_free(&win);
    if (kind == CREATE || kind == DYNAMIC) free(mine);
    if (kind == CREATE_ON_ALLOC_MEM) MPI_Free_mem(mine - 8);
}

static void fences(void) {
    const int counts[] = {0, 1, 5, 1017, 1021, 5000, SLOTS - 1};
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    for (int i = 0; i < LENGTH(counts); i++) {
        int count = counts[i];
        MPI_Put(data + i % 2, count, MPI_LONG, next, at(next, 1), count, MPI_LONG, win);
        MPI_Win_fence(0, win);
        for (int k = 0; k < count; k++) CHECK_EQUAL(mine[1 + k], value(previous, k + i % 2));
        MPI_Win_fence(0, win);
        MPI_Accumulate(data, count, MPI_LONG, next, at(next, 1), count, MPI_LONG, MPI_SUM, win);
        MPI_Win_fence(0, win);
        MPI_Get(fetched, count, MPI_LONG, next, at(next, 1), count, MPI_LONG, win);
        MPI_Put(data, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, win);
        MPI_Win_fence(0, win);
        for (int k = 0; k < count; k++) CHECK_EQUAL(fetched[k], 2 * value(rank, k) + i % 2);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

/* The indexed types include one whose description is longer than an order. */
static void derived_types(void) {
    static int places[20000];
    for (int count = 2; count <= 20000; count *= 10) {
        MPI_Datatype scattered, strided;
        uint64_t seed = count;
        for (int k = 0; k < count; k++) places[k] = 4 * k + draw(&seed, 3);
        MPI_Type_create_indexed_block(count, 1, places, MPI_LONG, &scattered), MPI_Type_commit(&scattered);
        MPI_Type_vector(count, 1, 2, MPI_LONG, &strided), MPI_Type_commit(&strided);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
        MPI_Put(data, 1, strided, next, at(next, 0), 1, scattered, win);
        MPI_Win_flush(next, win);
        MPI_Get_accumulate(data, count, MPI_LONG, fetched, 1, strided, next, at(next, 0), 1, scattered, MPI_SUM, win);
        MPI_Type_free(&scattered), MPI_Type_free(&strided);
        MPI_Win_unlock(next, win);
        MPI_Barrier(WORLD);
        for (int k = 0; k < count; k++) {
            CHECK_EQUAL(fetched[2 * k], value(rank, 2 * k));
            CHECK_EQUAL(mine[places[k]], value(previous, 2 * k) + value(previous, k));
        }
        MPI_Barrier(WORLD);
    }
}

static void post_and_start(void) {
    MPI_Group world, origin, target;
    MPI_Win_get_group(win, &world);
    MPI_Group_incl(world, 1, &previous, &origin), MPI_Group_incl(world, 1, &next, &target);
    for (int round = 0, done; round < 20; round++) {
        MPI_Win_post(origin, 0, win);
        MPI_Win_start(target, 0, win);
        MPI_Put(data + round, 1, MPI_LONG, next, at(next, 0), 1, MPI_LONG, win);
        MPI_Win_complete(win);
        if (round % 2) MPI_Win_wait(win);
        else do MPI_Win_test(win, &done); while (!done);
        CHECK_EQUAL(mine[0], value(previous, round));
    }
    MPI_Group_free(&world), MPI_Group_free(&origin), MPI_Group_free(&target);
}

/* Origins on and off the target's node add to three counters, by three means. */
static void one_counter(void) {
    enum { ADDS = 100 };
    long one = 1, seen, last = -1, expected, more;
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < ADDS; i++, last = seen) {
        MPI_Accumulate(&one, 1, MPI_LONG, 0, at(0, 0), 1, MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(&one, &seen, MPI_LONG, 0, at(0, 0), MPI_SUM, win);
        MPI_Win_flush(0, win);
        CHECK(seen > last + 1);
    }
    for (int added = expected = 0; added < ADDS; added += seen == expected, expected = seen) {
        more = expected + 1;
        MPI_Compare_and_swap(&more, &expected, &seen, MPI_LONG, 0, at(0, 1), win);
        MPI_Win_flush_local(0, win);
    }
    MPI_Win_unlock_all(win);
    for (int i = 0; i < ADDS; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Get(&seen, 1, MPI_LONG, 0, at(0, 2), 1, MPI_LONG, win);
        MPI_Win_flush_all(win);
        seen++;
        MPI_Put(&seen, 1, MPI_LONG, 0, at(0, 2), 1, MPI_LONG, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Barrier(WORLD);
    for (int k = 0; rank == 0 && k < 3; k++) CHECK_EQUAL(mine[k], size * ADDS * (k ? 1 : 2));
}

static void requests(void) {
    MPI_Request request;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    MPI_Rput(data, SLOTS, MPI_LONG, next, at(next, 0), SLOTS, MPI_LONG, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(next, win);
    MPI_Raccumulate(data, 3, MPI_LONG, next, at(next, 0), 3, MPI_LONG, MPI_SUM, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Rget_accumulate(NULL, 0, MPI_DATATYPE_NULL, fetched, SLOTS, MPI_LONG, next, at(next, 0), SLOTS, MPI_LONG, MPI_NO_OP, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int k = 0; k < SLOTS; k++) CHECK_EQUAL(fetched[k], data[k] * (k < 3 ? 2 : 1));
    MPI_Rget(fetched, 1, MPI_LONG, next, at(next, 7), 1, MPI_LONG, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(fetched[0], data[7]);
    MPI_Win_unlock_all(win);
}

/* Rank 0 makes no MPI call until all the others have locked, read, written and unlocked. */
static void computing_target(void) {
    long one = 1;
    /* It has slept in MPI just before. */
    if (rank > 0) usleep(60000);
    MPI_Barrier(WORLD);
    if (rank > 0) usleep(10000);
    if (rank == 0) {
        while (atomic_load((_Atomic long *)mine) < size - 1) usleep(100);
        return;
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Put(data, SLOTS - 1, MPI_LONG, 0, at(0, 1), SLOTS - 1, MPI_LONG, win);
    MPI_Win_flush(0, win);
    MPI_Get(fetched, SLOTS - 1, MPI_LONG, 0, at(0, 1), SLOTS - 1, MPI_LONG, win);
    MPI_Win_flush(0, win);
    CHECK(!memcmp(data, fetched, (SLOTS - 1) * sizeof(long)));
    MPI_Accumulate(&one, 1, MPI_LONG, 0, at(0, 0), 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_unlock(0, win);
}

static void bad_calls(void) {
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Put(data, 1, MPI_LONG, next, at(next, 0), 1, MPI_LONG, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_lock(0, next, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_FAILS(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    CHECK_FAILS(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Accumulate(data, 1, MPI_DOUBLE, next, at(next, 0), 1, MPI_DOUBLE, MPI_BAND, win), MPI_ERR_OP);
    /* Only its target knows what a dynamic window holds, so the error may come from the flush. */
    for (int count = 2; count <= SLOTS; count += SLOTS - 2) {
        int code = MPI_Put(data, count, MPI_LONG, next, at(next, SLOTS - 1), count, MPI_LONG, win);
        CHECK_FAILS(code ? code : MPI_Win_flush(next, win), MPI_ERR_RMA_RANGE);
        code = MPI_Get(fetched, count, MPI_LONG, next, at(next, -1), count, MPI_LONG, win);
        CHECK_FAILS(code ? code : MPI_Win_flush(next, win), MPI_ERR_RMA_RANGE);
    }
    CHECK_EQUAL(MPI_Win_unlock(next, win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK_EQUAL(mine[SLOTS - 1], 0);
}

static void too_much_memory(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Win_allocate(rank ? 8 : 1L << 45, 1, MPI_INFO_NULL, WORLD, &mine, &win), MPI_ERR_NO_MEM);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void shared_memory(void) {
    MPI_Comm node;
    MPI_Aint bytes;
    int *own, *first, step;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    int me = rank_in(node), members = size_of(node);
    MPI_Win_allocate_shared(me * sizeof(int), sizeof(int), MPI_INFO_NULL, node, &own, &win);
    for (int k = 0; k < me; k++) own[k] = me;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &step, &first);
    CHECK_EQUAL(bytes, members > 1 ? sizeof(int) : 0);
    for (int member = 0; member < members; member++)
        for (int k = 0; k < member; k++) CHECK_EQUAL(*first++, member);
    MPI_Win_free(&win), MPI_Comm_free(&node);
}

int main(int argc, char **argv) {
#define CASE(run) {#run, run}
    const struct { const char *name; void (*run)(void); } cases[] = {
        CASE(fences), CASE(derived_types), CASE(post_and_start), CASE(one_counter),
        CASE(requests), CASE(computing_target), CASE(bad_calls),
    };
    begin(MPI_THREAD_SINGLE);
    bases = calloc(size, sizeof *bases);
    for (int k = 0; k < SLOTS; k++) data[k] = value(rank, k);
    for (enum kind kind = 0; kind < KINDS; kind++)
        for (int i = 0; i < LENGTH(cases); i++)
            if (argc == 1 || !strcmp(argv[1], cases[i].name)) open_window(kind), cases[i].run(), close_window(kind);
    too_much_memory();
    shared_memory();
    free(bases);
    return MPI_Finalize();
}
