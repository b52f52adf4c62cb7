/* What the file tests share. Each program takes a directory of its own as its argument. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "../harness/check.h"

static inline void begin_in(const char *directory, int thread_level) {
    begin(thread_level);
    CHECK_EQUAL(chdir(directory), 0);
}

/* An empty file that goes away when closed, and whose errors end the job. */
static inline MPI_File scratch_file(const char *name) {
    MPI_File file;
    int mode = MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE;
    CHECK_EQUAL(MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Reads a file without MPI, between two barriers, and returns how many bytes it found. */
static inline long read_plainly(const char *name, void *bytes, size_t most) {
    MPI_Barrier(WORLD);
    int descriptor = open(name, O_RDONLY);
    long found = read(descriptor, bytes, most);
    close(descriptor);
    MPI_Barrier(WORLD);
    return found;
}

static inline MPI_Offset length_of(MPI_File file) {
    MPI_Offset length;
    MPI_File_get_size(file, &length);
    return length;
}

/* Gives each rank every size-th item of a type. */
static inline void view_in_turns(MPI_File file, MPI_Datatype item, const char *representation) {
    MPI_Datatype filetype;
    MPI_Aint extent;
    MPI_Type_create_subarray(1, &size, (int[]){1}, &rank, MPI_ORDER_C, item, &filetype);
    MPI_Type_commit(&filetype);
    MPI_File_set_view(file, 0, item, filetype, representation, MPI_INFO_NULL);
    MPI_File_get_type_extent(file, filetype, &extent);
    CHECK_EQUAL(extent % size, 0);
    MPI_Type_free(&filetype);
}
