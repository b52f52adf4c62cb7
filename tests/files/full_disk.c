/* A write that does not fit is an error on every rank whose data it held, however it was made. */
#include <signal.h>
#include <sys/resource.h>

#include "files.h"

enum { ITEMS = 1 << 19 };

static int data[ITEMS];

static void check_writes_fail(MPI_File file, int class) {
    MPI_Request request;
    MPI_Status status;
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_File_write_at(file, 0, data, ITEMS, MPI_INT, &status), class);
    CHECK_EQUAL(count_of(&status, MPI_INT), 0);
    MPI_File_iwrite_at(file, 0, data, ITEMS, MPI_INT, &request);
    CHECK_FAILS(MPI_Wait(&request, &status), class);
    CHECK_FAILS(MPI_File_write_ordered(file, data, ITEMS, MPI_INT, &status), class);
    view_in_turns(file, MPI_INT, "native");
    CHECK_FAILS(MPI_File_write_all(file, data, ITEMS, MPI_INT, &status), class);
    MPI_File_iwrite_at_all(file, 0, data, ITEMS, MPI_INT, &request);
    CHECK_FAILS(MPI_Wait(&request, &status), class);
    CHECK_EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

int main(int argc, char **argv) {
    MPI_File file;
    struct rlimit limit;
    begin_in(argv[argc - 1], MPI_THREAD_SINGLE);
    MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    check_writes_fail(file, MPI_ERR_NO_SPACE);

    /* Under this limit the system takes the first bytes of a write, and drops the rest without an error. */
    file = scratch_file("short");
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof data - 1, limit.rlim_max});
    check_writes_fail(file, MPI_ERR_IO);
    setrlimit(RLIMIT_FSIZE, &limit);
    return MPI_Finalize();
}
