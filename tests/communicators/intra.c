/* intra NODES: every way to make an intracommunicator, and what one says about itself. */
#define _GNU_SOURCE
#include <sched.h>

#include "members.h"

static MPI_Comm comm;
static MPI_Group world, our_parity;

static int compared(MPI_Comm first, MPI_Comm second) {
    int likeness;
    MPI_Comm_compare(first, second, &likeness);
    return likeness;
}

static int is_asserted(MPI_Comm of) {
    MPI_Info info;
    char value[8] = "";
    int length = sizeof value, found;
    MPI_Comm_get_info(of, &info);
    MPI_Info_get_string(info, "mpi_assert_no_any_tag", &length, value, &found);
    MPI_Info_free(&info);
    return !strcmp(value, "true");
}

static void duplicates(void) {
    MPI_Info info;
    MPI_Info_create(&info), MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    for (int form = 0; form < 4; form++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (form == 0) MPI_Comm_dup(WORLD, &comm);
        if (form == 1) MPI_Comm_idup(WORLD, &comm, &request);
        if (form == 2) MPI_Comm_dup_with_info(WORLD, info, &comm);
        if (form == 3) MPI_Comm_idup_with_info(WORLD, info, &comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(compared(comm, comm) == MPI_IDENT && compared(comm, WORLD) == MPI_CONGRUENT);
        CHECK_EQUAL(is_asserted(comm), form >= 2);
        MPI_Comm_set_info(comm, info), CHECK(is_asserted(comm));
        check_every_and_free(comm, 0, 1);
    }
    MPI_Info_free(&info);
}

static void a_message_stays_in_its_communicator_even_a_freed_one(void) {
    int found;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Send(&rank, 1, MPI_INT, next, 0, comm);
    MPI_Probe(previous, 0, comm, MPI_STATUS_IGNORE);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, MPI_STATUS_IGNORE), CHECK(!found);
    MPI_Comm_free(&comm), MPI_Comm_dup(WORLD, &comm);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE), CHECK(!found);
    MPI_Comm_free(&comm);
}

static void random_splits(void) {
    uint64_t seed = 7;
    for (int round = 0; round < 20; round++) {
        int colours[size], keys[size], members[size], count = 0;
        for (int at = 0; at < size; at++) colours[at] = draw(&seed, 3), keys[at] = draw(&seed, 4) - 2;
        MPI_Comm_split(WORLD, colours[rank] ? colours[rank] : MPI_UNDEFINED, keys[rank], &comm);
        CHECK_EQUAL(comm == MPI_COMM_NULL, !colours[rank]);
        if (!colours[rank]) continue;
        for (int key = -2; key < 2; key++)
            for (int at = 0; at < size; at++)
                if (colours[at] == colours[rank] && keys[at] == key) members[count++] = at;
        check_members(comm, count, members);
        MPI_Comm_free(&comm);
    }
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    CHECK_EQUAL(compared(comm, WORLD), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    CHECK_EQUAL(compared(comm, MPI_COMM_SELF), size > 1 ? MPI_UNEQUAL : MPI_CONGRUENT);
    check_every_and_free(comm, size - 1, -1);
}

static void by_node(int nodes) {
    MPI_Info info;
    MPI_Comm other;
    int leads, leaders;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    leads = rank_in(comm) == 0;
    MPI_Allreduce(&leads, &leaders, 1, MPI_INT, MPI_SUM, WORLD), CHECK_EQUAL(leaders, nodes);

    MPI_Info_create(&info), MPI_Info_set(info, "mpi_hw_resource_type", "mpi_shared_memory");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &other);
    CHECK_EQUAL(compared(comm, other), MPI_CONGRUENT), MPI_Comm_free(&other);
    MPI_Info_set(info, "mpi_hw_resource_type", "no such thing");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &other), CHECK(other == MPI_COMM_NULL);
    MPI_Comm_split_type(WORLD, MPI_UNDEFINED, 0, info, &other), CHECK(other == MPI_COMM_NULL);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &other);
    if (nodes > 1) CHECK_EQUAL(compared(comm, other), MPI_CONGRUENT);
    if (other != MPI_COMM_NULL) CHECK(size_of(other) < size), MPI_Comm_free(&other);
    MPI_Info_free(&info), MPI_Comm_free(&comm);
}

/* Each rank binds itself to the CPU that it happens to be on. */
static void by_cpu(void) {
    MPI_Comm node;
    MPI_Info info;
    cpu_set_t before, one;
    char name[32] = "";
    int cpu = sched_getcpu(), cpus[size], sharers = 0, found;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_getaffinity(0, sizeof before, &before), sched_setaffinity(0, sizeof one, &one);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allgather(&cpu, 1, MPI_INT, cpus, 1, MPI_INT, node);
    for (int at = 0; at < size_of(node); at++) sharers += cpus[at] == cpu;

    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_string(info, "hwloc://PU", &(int){sizeof name}, name, &found), CHECK(!strcmp(name, "true"));
    MPI_Comm_split_type(node, MPI_COMM_TYPE_HW_UNGUIDED, 0, info, &comm);
    MPI_Info_get_string(info, "mpi_hw_resource_type", &(int){sizeof name}, name, &found);
    CHECK_EQUAL(found && comm != MPI_COMM_NULL, sharers < size_of(node));
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
    MPI_Info_set(info, "mpi_hw_resource_type", "hwloc://PU");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm), CHECK_EQUAL(size_of(comm), sharers);
    MPI_Comm_free(&comm), MPI_Comm_free(&node), MPI_Info_free(&info);
    sched_setaffinity(0, sizeof before, &before);
}

static void from_groups(void) {
    MPI_Comm_create(WORLD, our_parity, &comm), check_every_and_free(comm, rank % 2, 2);
    MPI_Comm_create(WORLD, MPI_GROUP_EMPTY, &comm), CHECK(comm == MPI_COMM_NULL);
    /* Only the even ranks make these, which must not put them out of step with the others. */
    for (int again = 0; again < 2 && rank % 2 == 0; again++)
        MPI_Comm_create_group(WORLD, our_parity, 5, &comm), check_every_and_free(comm, 0, 2);
    MPI_Comm_create_group(WORLD, world, 5, &comm), check_every_and_free(comm, 0, 1);
    MPI_Comm_dup(WORLD, &comm), check_every_and_free(comm, 0, 1);
}

static void names(void) {
    char name[MPI_MAX_OBJECT_NAME], overlong[2 * MPI_MAX_OBJECT_NAME] = "";
    int length;
    MPI_Comm_get_name(WORLD, name, &length), CHECK(!strcmp(name, "MPI_COMM_WORLD") && length == 14);
    MPI_Comm_get_name(MPI_COMM_NULL, name, &length), CHECK(!strcmp(name, "MPI_COMM_NULL"));
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_get_name(comm, name, &length), CHECK(!*name && !length);
    MPI_Comm_set_name(comm, " ocean  ");
    MPI_Comm_get_name(comm, name, &length), CHECK(!strcmp(name, " ocean"));
    MPI_Comm_set_name(comm, memset(overlong, 'x', sizeof overlong - 1));
    MPI_Comm_get_name(comm, name, &length), CHECK_EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
    MPI_Comm_free(&comm);
}

static void bad_arguments(void) {
    int number;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Comm_split(WORLD, -5, 0, &comm), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_split_type(WORLD, 999, 0, MPI_INFO_NULL, &comm), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_create_group(WORLD, world, -1, &comm), MPI_ERR_TAG);
    CHECK_FAILS(MPI_Comm_remote_size(WORLD, &number), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Intercomm_merge(WORLD, 0, &comm), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Comm_free(&(MPI_Comm){WORLD}), MPI_ERR_COMM);
    if (size > 1) CHECK_FAILS(MPI_Comm_create(MPI_COMM_SELF, world, &comm), MPI_ERR_GROUP);
    MPI_Comm_dup(WORLD, &comm), check_every_and_free(comm, 0, 1);
}

int main(int, char **argv) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{rank % 2, size - 1, 2}}, &our_parity);
    RUN(duplicates());
    RUN(a_message_stays_in_its_communicator_even_a_freed_one());
    RUN(random_splits());
    RUN(by_node(atoi(argv[1])));
    RUN(by_cpu());
    RUN(from_groups());
    RUN(names());
    RUN(bad_arguments());
    MPI_Group_free(&world), MPI_Group_free(&our_parity);
    return MPI_Finalize();
}
