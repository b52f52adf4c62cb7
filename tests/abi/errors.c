/* Error classes, codes and handlers. With an argument, it makes the fatal mistake of that name. */
#include "../harness/check.h"

static int heard_code, heard_handle, hearings;

#define HANDLER(Kind) \
    static void on_##Kind##_error(MPI_##Kind *object, int *code, ...) { \
        heard_handle = MPI_##Kind##_toint(*object), heard_code = *code, hearings++; \
    }
HANDLER(Comm)
HANDLER(Win)
HANDLER(File)
HANDLER(Session)

/* The handler keeps its handle, and works, after the program has freed it. */
#define CHECK_HANDLER(Kind, object, mistake, class) \
    do { \
        MPI_Errhandler made, same, got; \
        MPI_##Kind##_create_errhandler(on_##Kind##_error, &made); \
        MPI_##Kind##_set_errhandler(object, same = made); \
        MPI_Errhandler_free(&made); \
        MPI_##Kind##_get_errhandler(object, &got); \
        CHECK(got == same && made == MPI_ERRHANDLER_NULL); \
        MPI_Errhandler_free(&got); \
        hearings = 0; \
        CHECK_FAILS(mistake, class); \
        CHECK(hearings == 1 && class_of(heard_code) == class && heard_handle == MPI_##Kind##_toint(object)); \
        CHECK_EQUAL(MPI_##Kind##_call_errhandler(object, MPI_ERR_OTHER), MPI_SUCCESS); \
        CHECK(hearings == 2 && heard_code == MPI_ERR_OTHER); \
    } while (0)

static const char *text_of(int code) {
    static char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    CHECK_EQUAL(length, strlen(text));
    return text;
}

static void handlers(void) {
    MPI_Comm comm, child;
    MPI_Win win;
    MPI_File file;
    MPI_Session session;
    MPI_Request request;
    int two[2] = {0};
    MPI_Comm_dup(WORLD, &comm);
    CHECK_HANDLER(Comm, comm, MPI_Send(two, 1, MPI_INT, size, 0, comm), MPI_ERR_RANK);

    MPI_Comm_split(comm, 0, rank, &child);
    MPI_Irecv(two, 1, MPI_INT, rank, 0, child, &request);
    MPI_Send(&(int[2]){0}, 2, MPI_INT, rank, 0, child);
    CHECK_FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(heard_handle, MPI_Comm_toint(child));

    MPI_Win_create(two, sizeof two, 1, MPI_INFO_NULL, comm, &win);
    CHECK_HANDLER(Win, win, MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    MPI_Win_free(&win);
    CHECK_HANDLER(File, MPI_FILE_NULL, MPI_File_open(comm, "/no/such/file", MPI_MODE_RDONLY, MPI_INFO_NULL, &file),
                  MPI_ERR_NO_SUCH_FILE);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    CHECK_HANDLER(Session, session, MPI_Session_get_num_psets(session, MPI_INFO_NULL, NULL), MPI_ERR_ARG);
    MPI_Session_finalize(&session);
    MPI_Comm_free(&child), MPI_Comm_free(&comm);
}

static void handlers_are_checked(void) {
    MPI_Errhandler for_windows, stale;
    MPI_Win_create_errhandler(on_Win_error, &for_windows);
    CHECK_FAILS(MPI_Comm_set_errhandler(WORLD, for_windows), MPI_ERR_ARG);
    stale = for_windows;
    MPI_Errhandler_free(&for_windows);
    CHECK_FAILS(MPI_Errhandler_free(&stale), MPI_ERR_ERRHANDLER);
#ifndef MPI_ABI_VERSION
    MPI_Errhandler old, got;
    MPI_Errhandler_create(on_Comm_error, &old);
    MPI_Errhandler_set(MPI_COMM_SELF, old);
    MPI_Errhandler_get(MPI_COMM_SELF, &got);
    CHECK(got == old);
#endif
}

static void codes(void) {
    int class, code, *last, found;
    CHECK(strstr(text_of(MPI_Send(NULL, -3, MPI_INT, 0, 0, WORLD)), "MPI_Send: argument count (-3) is negative"));
    CHECK(strstr(text_of(MPI_ERR_TRUNCATE), "truncated"));
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "the solver diverged");
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &found);
    CHECK(class > MPI_ERR_LASTCODE && *last == class && class_of(code) == class);
    CHECK(!strcmp(text_of(code), "the solver diverged") && !*text_of(class));
    CHECK_FAILS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    CHECK(!MPI_Remove_error_string(code) && !MPI_Remove_error_code(code) && !MPI_Remove_error_class(class));
    CHECK_FAILS(MPI_Error_class(code, &class), MPI_ERR_ARG);
}

int main(int argc, char **argv) {
    const char *mistake = argc > 1 ? argv[1] : "";
    if (!strcmp(mistake, "early")) MPI_Barrier(WORLD);
    begin(MPI_THREAD_SINGLE);
    if (!strcmp(mistake, "count") && rank == 1) MPI_Send(&rank, -1, MPI_INT, 0, 0, WORLD);
    if (!strcmp(mistake, "abort") && rank == 1) MPI_Abort(WORLD, 42);
    MPI_Barrier(WORLD);
    handlers();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    codes();
    handlers_are_checked();
    MPI_Finalize();
    if (!strcmp(mistake, "late")) MPI_Barrier(WORLD);
}
