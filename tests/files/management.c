/* Opening, sizes, hints, views, and errors. */
#include <sys/stat.h>

#include "files.h"

static int open_as(const char *name, int mode, MPI_File *file) { return MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, file); }

static void opening(void) {
    MPI_File file;
    MPI_Offset own, shared;
    MPI_Group group;
    int mode, members, byte = 0;
    CHECK_FAILS(open_as("a", MPI_MODE_RDONLY, &file), MPI_ERR_NO_SUCH_FILE);
    CHECK_FAILS(open_as("a", MPI_MODE_RDONLY | MPI_MODE_CREATE, &file), MPI_ERR_AMODE);
    CHECK_FAILS(open_as("a", MPI_MODE_CREATE, &file), MPI_ERR_AMODE);
    CHECK_FAILS(open_as(".", MPI_MODE_RDONLY, &file), MPI_ERR_BAD_FILE);
    CHECK_FAILS(open_as("a", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR, &file), MPI_ERR_NOT_SAME);

    CHECK_EQUAL(open_as("ufs:a", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL, &file), MPI_SUCCESS);
    CHECK_FAILS(MPI_File_read(file, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
    MPI_File_preallocate(file, 100), MPI_File_preallocate(file, 10);
    CHECK_EQUAL(length_of(file), 100);
    MPI_File_set_size(file, 10), MPI_File_sync(file);
    CHECK_FAILS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);

    CHECK_FAILS(open_as("a", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL, &file), MPI_ERR_FILE_EXISTS);
    CHECK_FAILS(open_as(rank == size - 1 ? "b" : "a", MPI_MODE_RDONLY, &file), MPI_ERR_NO_SUCH_FILE);
    open_as("a", MPI_MODE_RDONLY | MPI_MODE_APPEND, &file);
    MPI_File_get_position(file, &own), MPI_File_get_position_shared(file, &shared);
    MPI_File_get_amode(file, &mode), MPI_File_get_group(file, &group), MPI_Group_size(group, &members);
    CHECK(own == 10 && shared == 10 && mode == (MPI_MODE_RDONLY | MPI_MODE_APPEND) && members == size);
    CHECK_FAILS(MPI_File_write_all(file, &byte, 1, MPI_BYTE, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
    MPI_Group_free(&group);
    MPI_File stale = file;
    MPI_File_close(&file);
    CHECK_FAILS(MPI_File_sync(stale), MPI_ERR_FILE);
    if (rank > 0) return;
    CHECK_EQUAL(MPI_File_delete("a", MPI_INFO_NULL), MPI_SUCCESS);
    CHECK_FAILS(MPI_File_delete("a", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
}

static void hints(void) {
    MPI_File file;
    MPI_Info info;
    struct stat facts;
    char value[16];
    int found;
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0600");
    MPI_File_open(WORLD, "b", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, info, &file);
    CHECK(stat("b", &facts) == 0 && (facts.st_mode & 0777) == 0600);
    MPI_Info_set(info, "cb_buffer_size", "4096");
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, "cb_buffer_size", &(int){sizeof value}, value, &found);
    CHECK(found && !strcmp(value, "4096"));
    MPI_Info_free(&info);
    MPI_File_close(&file);
    CHECK(access("b", F_OK) != 0);
}

static void views(void) {
    MPI_File file = scratch_file("c");
    MPI_Datatype etype, filetype;
    MPI_Offset displacement, position;
    MPI_Count extent;
    char representation[MPI_MAX_DATAREP_STRING];
    MPI_File_set_size(file, 4 * (2 * size + 1));
    view_in_turns(file, MPI_INT, "native");
    MPI_File_get_view(file, &displacement, &etype, &filetype, representation);
    MPI_File_get_type_extent_c(file, filetype, &extent);
    CHECK(displacement == 0 && etype == MPI_INT && extent == 4 * size && !strcmp(representation, "native"));
    MPI_File_get_byte_offset(file, 5, &position);
    CHECK_EQUAL(position, 4 * (5 * size + rank));
    MPI_File_seek(file, 0, MPI_SEEK_END), MPI_File_seek(file, -1, MPI_SEEK_CUR);
    MPI_File_get_position(file, &position);
    CHECK_EQUAL(position, rank == 0 ? 2 : 1);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_File_seek(file, -9, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_FAILS(MPI_File_write_at(file, 0, "abc", 3, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_IO);
    CHECK_FAILS(MPI_File_write_at(file, INT64_MAX / 5, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_FAILS(MPI_File_write_at_all(file, -rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), rank ? MPI_ERR_ARG : MPI_SUCCESS);
    CHECK_FAILS(MPI_File_read_all_end(file, &position, MPI_STATUS_IGNORE), MPI_ERR_IO);
    CHECK_FAILS(MPI_File_set_view(file, 0, MPI_INT, rank ? MPI_INT : MPI_CHAR, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "roman", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_Type_free(&filetype);
    MPI_File_close(&file);
}

static void sequential_access(void) {
    MPI_File file;
    int found[16];
    open_as("d", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE, &file);
    CHECK_FAILS(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_write_shared(file, &size, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(read_plainly("d", found, sizeof found), 8 * size);
    CHECK(found[rank] == size && found[size + rank] == rank);
    MPI_File_close(&file);
}

static int errors_heard;

static void count_error(MPI_File *file, int *code, ...) { (void)file, errors_heard += *code != MPI_SUCCESS; }

static void handlers(void) {
    MPI_Errhandler handler;
    MPI_File file;
    MPI_File_create_errhandler(count_error, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    open_as("missing", MPI_MODE_RDONLY, &file);
    open_as("/dev/null", MPI_MODE_RDONLY, &file);
    MPI_File_set_size(file, 0);
    MPI_File_call_errhandler(file, MPI_ERR_IO);
    CHECK_EQUAL(errors_heard, 3);
    MPI_File_close(&file);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    MPI_Errhandler_free(&handler);
}

int main(int argc, char **argv) {
    begin_in(argv[argc - 1], MPI_THREAD_SINGLE);
    RUN(opening());
    RUN(hints());
    RUN(views());
    RUN(sequential_access());
    RUN(handlers());
    return MPI_Finalize();
}
