/* Buffered sends from the buffers of the process, a communicator and a session. */
#include "../harness/check.h"

/* Too long to leave before it is received, whatever the transport. */
enum { BYTES = 4 << 20, ROOM = 2 * (BYTES + MPI_BSEND_OVERHEAD) };
static char room[ROOM], data[BYTES];
static void *returned;
static int returned_size;
static MPI_Count returned_count;
static MPI_Request flush;

/* Every rank sends before any receives, and the third message does not fit. */
static void fill(MPI_Comm comm) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int tag = 0; tag < 2; tag++) {
        memset(data, tag + 1, BYTES);
        CHECK_FAILS(MPI_Bsend(data, BYTES, MPI_CHAR, next, tag, comm), MPI_SUCCESS);
    }
    if (size > 1) CHECK_FAILS(MPI_Bsend(data, BYTES, MPI_CHAR, next, 2, comm), MPI_ERR_BUFFER);
    MPI_Barrier(comm);
}

static void drain(MPI_Comm comm) {
    for (int tag = 0; tag < 2; tag++) {
        MPI_Recv(data, BYTES, MPI_CHAR, previous, tag, comm, MPI_STATUS_IGNORE);
        CHECK(data[0] == tag + 1 && data[BYTES - 1] == tag + 1);
    }
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
}

static void of_the_process(void) {
    MPI_Buffer_attach(room, ROOM);
    CHECK_FAILS(MPI_Buffer_attach(room, ROOM), MPI_ERR_BUFFER);
    fill(WORLD), MPI_Buffer_iflush(&flush), drain(WORLD);
    fill(WORLD), drain(WORLD), MPI_Buffer_flush();
    MPI_Buffer_detach(&returned, &returned_size);
    CHECK(returned == room && returned_size == ROOM);
    CHECK_FAILS(MPI_Bsend(data, 1, MPI_CHAR, next, 0, WORLD), MPI_ERR_BUFFER);
    MPI_Buffer_attach_c(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Buffer_detach_c(&returned, &returned_count);
    CHECK(returned == MPI_BUFFER_AUTOMATIC);
}

static void of_a_communicator(void) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_attach_buffer(comm, room, ROOM);
    CHECK_FAILS(MPI_Bsend(data, 1, MPI_CHAR, next, 0, WORLD), MPI_ERR_BUFFER);
    fill(comm), MPI_Comm_iflush_buffer(comm, &flush), drain(comm);
    MPI_Comm_detach_buffer(comm, &returned, &returned_size);
    CHECK(returned == room && returned_size == ROOM);
    MPI_Comm_attach_buffer_c(comm, room, ROOM);
    fill(comm), drain(comm), MPI_Comm_flush_buffer(comm);
    MPI_Comm_detach_buffer_c(comm, &returned, &returned_count);
    CHECK_EQUAL(returned_count, ROOM);
    MPI_Comm_free(&comm);
}

static void of_a_session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm first, comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "buffered", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &first);
    MPI_Comm_split(first, 0, rank, &comm);
    MPI_Session_attach_buffer(session, room, ROOM);
    fill(comm), MPI_Session_iflush_buffer(session, &flush), drain(comm);
    MPI_Session_detach_buffer(session, &returned, &returned_size);
    CHECK(returned == room && returned_size == ROOM);
    MPI_Session_attach_buffer_c(session, room, ROOM);
    fill(comm), drain(comm), MPI_Session_flush_buffer(session);
    MPI_Session_detach_buffer_c(session, &returned, &returned_count);
    CHECK_EQUAL(returned_count, ROOM);
    MPI_Comm_free(&comm), MPI_Comm_free(&first), MPI_Group_free(&group), MPI_Session_finalize(&session);
}

static void finalize_delivers_what_is_still_buffered(void) {
    MPI_Buffer_attach(room, ROOM);
    if (rank == 0) memset(data, 9, BYTES), MPI_Bsend(data, BYTES, MPI_CHAR, next, 0, WORLD);
    if (previous == 0) MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE), CHECK(data[BYTES - 1] == 9);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    flush = MPI_REQUEST_NULL;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    RUN(of_the_process());
    RUN(of_a_communicator());
    RUN(of_a_session());
    finalize_delivers_what_is_still_buffered();
    return MPI_Finalize();
}
