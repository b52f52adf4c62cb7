/* Bad handles are refused, and good ones survive conversion. */
#include "../harness/check.h"

#ifdef MPI_ABI_VERSION
#define THROUGH_FORTRAN(Kind, handle) (handle)
#else
#define THROUGH_FORTRAN(Kind, handle) MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle))
#endif
#define CHECK_CONVERTS(Kind, handle) \
    CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle) && THROUGH_FORTRAN(Kind, handle) == (handle))

static void conversions(void) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Irecv(NULL, 0, MPI_INT, rank, 0, comm, &request);
    CHECK(MPI_Comm_toint(comm) >= 4096 && MPI_Request_toint(request) >= 4096);
    CHECK_CONVERTS(Comm, comm);
    CHECK_CONVERTS(Request, request);
    CHECK_CONVERTS(Type, MPI_DOUBLE_INT);
    CHECK_CONVERTS(Errhandler, MPI_ERRORS_RETURN);
    CHECK_CONVERTS(File, MPI_FILE_NULL);
    CHECK_CONVERTS(Group, MPI_GROUP_EMPTY);
    CHECK_CONVERTS(Info, MPI_INFO_ENV);
    CHECK_CONVERTS(Message, MPI_MESSAGE_NO_PROC);
    CHECK_CONVERTS(Op, MPI_SUM);
    CHECK_CONVERTS(Session, MPI_SESSION_NULL);
    CHECK_CONVERTS(Win, MPI_WIN_NULL);
    MPI_Send(NULL, 0, MPI_INT, rank, 0, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void status_conversions(void) {
#ifndef MPI_ABI_VERSION
    MPI_Status first = {.MPI_SOURCE = 3, .MPI_TAG = 4}, second, third;
    MPI_F08_status modern, again;
    MPI_Fint classic[MPI_F_STATUS_SIZE];
    MPI_Count bytes;
    MPI_Status_set_elements_c(&first, MPI_BYTE, 5LL << 32);
    MPI_Status_c2f(&first, classic);
    CHECK(classic[MPI_F_SOURCE] == 3 && classic[MPI_F_TAG] == 4);
    MPI_Status_f2f08(classic, &modern);
    MPI_Status_f082c(&modern, &second);
    MPI_Status_c2f08(&second, &again);
    MPI_Status_f082f(&again, classic);
    MPI_Status_f2c(classic, &third);
    MPI_Get_count_c(&third, MPI_BYTE, &bytes);
    CHECK(bytes == 5LL << 32 && third.MPI_TAG == 4);
#endif
}

static void freed_handles(void) {
    MPI_Comm comm, stale_comm, world = WORLD;
    MPI_Datatype type, stale_type;
    int answer;
    MPI_Comm_dup(WORLD, &comm);
    stale_comm = comm;
    MPI_Comm_free(&comm);
    MPI_Type_contiguous(2, MPI_INT, &type);
    CHECK_FAILS(MPI_Send(&answer, 1, type, rank, 0, WORLD), MPI_ERR_TYPE);
    stale_type = type;
    MPI_Type_free(&type);
    /* Long enough for the slots to be used again several times. */
    for (int round = 0; round < 300; round++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Type_dup(MPI_INT, &type);
        CHECK_FAILS(MPI_Comm_size(stale_comm, &answer), MPI_ERR_COMM);
        CHECK_FAILS(MPI_Type_size(stale_type, &answer), MPI_ERR_TYPE);
        MPI_Comm_free(&comm), MPI_Type_free(&type);
    }
    CHECK_FAILS(MPI_Comm_free(&stale_comm), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Comm_free(&world), MPI_ERR_COMM);
}

static void garbage_handles(void) {
    uint64_t seed = 1;
    int answer;
    for (int round = 0; round < 20000; round++) {
        /* High bits of every kind, and low ones that lead to the slots in use. */
        int bits = round < 2 ? -round : (int)((unsigned)draw(&seed, 1024) << 22 | (0x2100 + draw(&seed, 64)));
        MPI_Request request = MPI_Request_fromint(bits);
        CHECK_FAILS(MPI_Comm_size(MPI_Comm_fromint(bits), &answer), MPI_ERR_COMM);
        CHECK_FAILS(MPI_Type_size(MPI_Type_fromint(bits), &answer), MPI_ERR_TYPE);
        CHECK_FAILS(MPI_Group_size(MPI_Group_fromint(bits), &answer), MPI_ERR_GROUP);
        CHECK_FAILS(MPI_Op_commutative(MPI_Op_fromint(bits), &answer), MPI_ERR_OP);
        CHECK_FAILS(MPI_Info_get_nkeys(MPI_Info_fromint(bits), &answer), MPI_ERR_INFO);
        CHECK_FAILS(MPI_Win_flush_all(MPI_Win_fromint(bits)), MPI_ERR_WIN);
        CHECK_FAILS(MPI_Comm_delete_attr(WORLD, bits), MPI_ERR_KEYVAL);
        CHECK_FAILS(MPI_Test(&request, &answer, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    }
    CHECK_FAILS(MPI_Comm_size(MPI_Comm_fromint(MPI_Type_toint(MPI_INT)), &answer), MPI_ERR_COMM);
}

static void bad_pointers(void) {
    int data;
    CHECK_FAILS(MPI_Comm_size(WORLD, NULL), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_free(NULL), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_set_name(WORLD, NULL), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Waitall(2, NULL, MPI_STATUSES_IGNORE), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &data), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Send(NULL, 1, MPI_INT, rank, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, rank, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Send(&data, -1, MPI_INT, rank, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Send_c(&data, INT64_MAX, MPI_INT, rank, 0, WORLD), MPI_ERR_COUNT);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    conversions();
    status_conversions();
    freed_handles();
    garbage_handles();
    bad_pointers();
    MPI_Finalize();
}
