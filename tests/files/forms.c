/* Every call that reads or writes, in its int and its large-count form, and the shared pointer. */
#include "files.h"

enum { ITEMS = 6, RECORDS = 200 };

static MPI_File file;
static MPI_Request request;
static MPI_Status status;
static int data[ITEMS];

#define DATA data, ITEMS, MPI_INT
#define WAITED(call) (call, MPI_Wait(&request, &status))

/* Each macro is one way to move `data`, given "read" or "write" and the suffix of the count's form. */
#define AT(verb, c) MPI_File_##verb##_at##c(file, 0, DATA, &status)
#define AT_ALL(verb, c) MPI_File_##verb##_at_all##c(file, 0, DATA, &status)
#define I_AT(verb, c) WAITED(MPI_File_i##verb##_at##c(file, 0, DATA, &request))
#define I_AT_ALL(verb, c) WAITED(MPI_File_i##verb##_at_all##c(file, 0, DATA, &request))
#define SPLIT_AT(verb, c) \
    (MPI_File_##verb##_at_all_begin##c(file, 0, DATA), MPI_File_##verb##_at_all_end(file, data, &status))
#define OWN(verb, c) MPI_File_##verb##c(file, DATA, &status)
#define OWN_ALL(verb, c) MPI_File_##verb##_all##c(file, DATA, &status)
#define I_OWN(verb, c) WAITED(MPI_File_i##verb##c(file, DATA, &request))
#define I_OWN_ALL(verb, c) WAITED(MPI_File_i##verb##_all##c(file, DATA, &request))
#define SPLIT_OWN(verb, c) (MPI_File_##verb##_all_begin##c(file, DATA), MPI_File_##verb##_all_end(file, data, &status))
#define ORDERED(verb, c) MPI_File_##verb##_ordered##c(file, DATA, &status)
#define SPLIT_ORDERED(verb, c) \
    (MPI_File_##verb##_ordered_begin##c(file, DATA), MPI_File_##verb##_ordered_end(file, data, &status))
#define SHARED(verb, c) IN_TURN(MPI_File_##verb##_shared##c(file, DATA, &status))
#define I_SHARED(verb, c) IN_TURN(WAITED(MPI_File_i##verb##_shared##c(file, DATA, &request)))
#define IN_TURN(call) for (int turn = 0; turn < size; turn++) (turn == rank ? call : 0), MPI_Barrier(WORLD)

enum pointer { NEITHER, INDIVIDUAL, COMMON };

/* The place in the file of one of our items, which is also its value. */
static int place(enum pointer pointer, int item) { return pointer == COMMON ? rank * ITEMS + item : item * size + rank; }

static void rewind_file(enum pointer pointer) {
    if (pointer == COMMON) MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    else view_in_turns(file, MPI_INT, "native");
}

static void check_moved(enum pointer pointer) {
    MPI_Offset own, shared;
    int found[8 * ITEMS];
    CHECK_EQUAL(count_of(&status, MPI_INT), ITEMS);
    CHECK_EQUAL(read_plainly("forms", found, sizeof found), size * sizeof data);
    for (int i = 0; i < ITEMS; i++) CHECK(data[i] == place(pointer, i) && found[data[i]] == data[i]);
    MPI_File_get_position(file, &own), MPI_File_get_position_shared(file, &shared);
    CHECK(own == (pointer == INDIVIDUAL) * ITEMS && shared == (pointer == COMMON) * ITEMS * size);
    memset(data, 0, sizeof data), memset(&status, 0, sizeof status);
    rewind_file(pointer);
}

#define ROUND_TRIP(pointer, way, c)                              \
    MPI_File_set_size(file, 0), rewind_file(pointer);            \
    for (int i = 0; i < ITEMS; i++) data[i] = place(pointer, i); \
    way(write, c);                                               \
    check_moved(pointer);                                        \
    way(read, c);                                                \
    check_moved(pointer)
#define BOTH_FORMS(pointer, way) ROUND_TRIP(pointer, way, ); ROUND_TRIP(pointer, way, _c)

static void every_form(void) {
    BOTH_FORMS(NEITHER, AT);
    BOTH_FORMS(NEITHER, AT_ALL);
    BOTH_FORMS(NEITHER, I_AT);
    BOTH_FORMS(NEITHER, I_AT_ALL);
    BOTH_FORMS(NEITHER, SPLIT_AT);
    BOTH_FORMS(INDIVIDUAL, OWN);
    BOTH_FORMS(INDIVIDUAL, OWN_ALL);
    BOTH_FORMS(INDIVIDUAL, I_OWN);
    BOTH_FORMS(INDIVIDUAL, I_OWN_ALL);
    BOTH_FORMS(INDIVIDUAL, SPLIT_OWN);
    BOTH_FORMS(COMMON, ORDERED);
    BOTH_FORMS(COMMON, SPLIT_ORDERED);
    BOTH_FORMS(COMMON, SHARED);
    BOTH_FORMS(COMMON, I_SHARED);
}

/* The first rank keeps the shared pointer. Here it makes no MPI call until the others have written everything. */
static void a_log_while_the_first_rank_computes(void) {
    static int found[8 * RECORDS];
    int seen[8] = {0}, total = (size - 1) * RECORDS;
    MPI_File_set_size(file, 0);
    MPI_File_seek_shared(file, 0, MPI_SEEK_END);
    for (int i = 0; rank > 0 && i < RECORDS; i++) MPI_File_write_shared(file, &rank, 1, MPI_INT, &status);
    int descriptor = open("forms", O_RDONLY);
    while (rank == 0 && lseek(descriptor, 0, SEEK_END) < 4 * total) usleep(1000);
    close(descriptor);
    CHECK_EQUAL(read_plainly("forms", found, sizeof found), 4 * total);
    for (int i = 0; i < total; i++) seen[found[i]]++;
    for (int r = 1; r < size; r++) CHECK_EQUAL(seen[r], RECORDS);
}

static void closing_waits_for_a_freed_request(void) {
    enum { BYTES = 3 << 20 };
    static char bytes[BYTES], found[BYTES];
    MPI_File own;
    char name[] = {'0' + rank, 0};
    memset(bytes, 'a' + rank, BYTES);
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &own);
    MPI_File_iwrite(own, bytes, BYTES, MPI_CHAR, &request);
    MPI_Request_free(&request);
    MPI_File_close(&own);
    CHECK(read_plainly(name, found, BYTES) == BYTES && !memcmp(found, bytes, BYTES));
}

int main(int argc, char **argv) {
    begin_in(argv[argc - 1], MPI_THREAD_SINGLE);
    file = scratch_file("forms");
    every_form();
    a_log_while_the_first_rank_computes();
    MPI_File_close(&file);
    closing_waits_for_a_freed_request();
    return MPI_Finalize();
}
