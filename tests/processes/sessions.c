/* sessions before|during|around|alone: sessions, and when MPI_Init and MPI_Finalize are called beside them. */
#include "../harness/check.h"

static MPI_Session open_session(void) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    return session;
}

static MPI_Comm over(MPI_Session session, const char *set) {
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_from_group(group, "tag", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void check_hint(MPI_Info info, const char *key, const char *wanted) {
    char value[64] = "";
    int length = sizeof value, found;
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK(!strncmp(value, wanted, strlen(wanted)));
    MPI_Info_free(&info);
}

static void every_set_makes_a_communicator(MPI_Session session) {
    int sets;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets), CHECK(sets >= 2);
    for (int set = 0; set < sets; set++) {
        char name[MPI_MAX_PSET_NAME_LEN], members[12];
        int length = 0, one = 1, count;
        MPI_Info info;
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, set, &length, NULL);
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, set, &length, name), CHECK_EQUAL(length, strlen(name) + 1);
        MPI_Comm comm = over(session, name);
        MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm), sprintf(members, "%d", count);
        MPI_Session_get_pset_info(session, name, &info), check_hint(info, "mpi_size", members);
        MPI_Comm_free(&comm);
    }
}

/* The last rank takes no part. */
static void some_ranks_make_a_communicator_alone(MPI_Session session) {
    MPI_Group all, most;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Group_rank(all, &rank), MPI_Group_size(all, &size);
    MPI_Group_excl(all, 1, (int[]){size - 1}, &most);
    if (rank < size - 1) {
        MPI_Comm_create_from_group(most, "tag", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        CHECK(rank_in(comm) == rank && size_of(comm) == size - 1);
        MPI_Comm_disconnect(&comm);
    }
    MPI_Group_free(&all), MPI_Group_free(&most);
}

static void use_and_close(MPI_Session session) {
    MPI_Info info;
    MPI_Group group;
    MPI_Comm whole = over(session, "mpi://WORLD"), part;
    every_set_makes_a_communicator(session);
    some_ranks_make_a_communicator_alone(session);
    MPI_Info_create(&info), MPI_Info_set(info, "mpi_pset_name", "mpi://SELF");
    MPI_Comm_split_type(whole, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &part), CHECK_EQUAL(size_of(part), 1);
    MPI_Info_free(&info), MPI_Comm_free(&part), MPI_Comm_free(&whole);

    MPI_Session_get_info(session, &info), check_hint(info, "thread_level", "MPI_THREAD_MULTIPLE");
    CHECK_FAILS(MPI_Group_from_session_pset(session, "mpi://nowhere", &group), MPI_ERR_ARG);
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
}

int main(int, char **argv) {
    if (!strcmp(argv[1], "during")) {
        begin(MPI_THREAD_MULTIPLE), use_and_close(open_session());
        return MPI_Finalize();
    }
    MPI_Session first = open_session();
    if (!strcmp(argv[1], "around")) begin(MPI_THREAD_SINGLE), MPI_Finalize();
    use_and_close(first);
    use_and_close(open_session());
    if (!strcmp(argv[1], "before")) begin(MPI_THREAD_SINGLE), MPI_Barrier(WORLD), MPI_Finalize();
    return 0;
}
