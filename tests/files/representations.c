/* Files in external32, and in a representation of our own. */
#include <arpa/inet.h>

#include "files.h"

enum { ITEMS = 10 };

/* A long takes four bytes there, so the view shrinks with it. */
static void external32(void) {
    MPI_File file = scratch_file("external");
    MPI_Status status;
    MPI_Offset position;
    long values[ITEMS + 3], back[ITEMS + 3];
    int found[8 * ITEMS];
    for (int i = 0; i < ITEMS; i++) values[i] = -(i * size + rank);
    view_in_turns(file, MPI_LONG, "external32");
    MPI_File_write_all(file, values, ITEMS, MPI_LONG, &status);
    MPI_File_get_position(file, &position);
    CHECK(count_of(&status, MPI_LONG) == ITEMS && position == ITEMS);
    CHECK_EQUAL(read_plainly("external", found, sizeof found), 4 * size * ITEMS);
    for (int i = 0; i < size * ITEMS; i++) CHECK_EQUAL((int)ntohl(found[i]), -i);
    MPI_File_read_at(file, 0, back, ITEMS + 3, MPI_LONG, &status);
    CHECK(count_of(&status, MPI_LONG) == ITEMS && !memcmp(back, values, ITEMS * sizeof(long)));
    MPI_File_close(&file);
}

/* An int is kept as one letter. */
static int letter_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    (void)state, *extent = 1;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int to_letters(void *memory, MPI_Datatype type, int count, void *letters, MPI_Offset first, void *state) {
    for (int i = 0; i < count; i++) ((char *)letters)[i] = *(char *)state + ((int *)memory)[first + i];
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int from_letters(void *memory, MPI_Datatype type, int count, void *letters, MPI_Offset first, void *state) {
    for (int i = 0; i < count; i++) ((int *)memory)[first + i] = ((char *)letters)[i] - *(char *)state;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int refuse(void *memory, MPI_Datatype type, MPI_Count count, void *letters, MPI_Offset first, void *state) {
    (void)memory, (void)type, (void)count, (void)letters, (void)first, (void)state;
    return MPI_ERR_OTHER;
}

static void letters(void) {
    static char first = 'a';
    MPI_File file = scratch_file("letters");
    MPI_Request request;
    MPI_Status status;
    int values[] = {rank, rank + size}, back[3] = {0, 0, -1};
    char found[32];
    MPI_Register_datarep("letters", from_letters, to_letters, letter_extent, &first);
    CHECK_FAILS(MPI_Register_datarep("letters", from_letters, to_letters, letter_extent, NULL), MPI_ERR_DUP_DATAREP);
    view_in_turns(file, MPI_INT, "letters");
    MPI_File_write_all(file, values, 2, MPI_INT, &status);
    CHECK_EQUAL(read_plainly("letters", found, sizeof found), 2 * size);
    CHECK(!memcmp(found, "abcdefghijklmnop", 2 * size));
    MPI_File_iread_at(file, 0, back, 3, MPI_INT, &request);
    MPI_Wait(&request, &status);
    CHECK(count_of(&status, MPI_INT) == 2 && back[0] == rank && back[1] == rank + size && back[2] == -1);

    MPI_Register_datarep_c("broken", MPI_CONVERSION_FN_NULL_C, refuse, letter_extent, NULL);
    view_in_turns(file, MPI_INT, "broken");
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_File_write(file, values, 2, MPI_INT, &status), MPI_ERR_CONVERSION);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    begin_in(argv[argc - 1], MPI_THREAD_SINGLE);
    external32();
    letters();
    return MPI_Finalize();
}
