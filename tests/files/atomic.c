/* In atomic mode nobody sees part of a write, though each takes many system calls. Threads take part too. */
#include <pthread.h>

#include "files.h"

enum { CELLS = 300, ROUNDS = 30 };

static MPI_File file;

static void *write_and_read(void *thread) {
    int cells[CELLS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CELLS; i++) cells[i] = 2 * (round * size + rank) + (thread != NULL);
        MPI_File_write_at(file, 0, cells, CELLS, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, cells, CELLS, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < CELLS; i++) CHECK_EQUAL(cells[i], cells[0]);
    }
    return NULL;
}

int main(int argc, char **argv) {
    MPI_Datatype spaced;
    pthread_t thread;
    int is_atomic;
    begin_in(argv[argc - 1], MPI_THREAD_MULTIPLE);
    file = scratch_file("atomic");
    MPI_Type_create_resized(MPI_INT, 0, 8192, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(file, 0, MPI_INT, spaced, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, 1);
    MPI_File_get_atomicity(file, &is_atomic);
    CHECK(is_atomic);
    pthread_create(&thread, NULL, write_and_read, &file);
    write_and_read(NULL);
    pthread_join(thread, NULL);
    MPI_File_close(&file);
    MPI_Type_free(&spaced);
    return MPI_Finalize();
}
