/* Intercommunicators between the even and the odd ranks. */
#include "members.h"

static MPI_Comm side, inter, comm;
static MPI_Group ours, theirs;
static int parity;

static void merges(void) {
    for (int high = 0; high < 2; high++) {
        int order[size], count = every(!high, 2, order);
        count += every(high, 2, order + count);
        MPI_Intercomm_merge(inter, parity == high, &comm);
        check_members(comm, count, order), MPI_Comm_free(&comm);
    }
    int order[size];
    MPI_Intercomm_merge(inter, 0, &comm);
    MPI_Allgather(&rank, 1, MPI_INT, order, 1, MPI_INT, comm);
    check_members(comm, size, order), MPI_Comm_free(&comm);
}

static void children(void) {
    int likeness, last_of_theirs = (size - 1) % 2 == parity ? size - 2 : size - 1;
    MPI_Comm_dup(inter, &comm);
    MPI_Comm_compare(inter, comm, &likeness), CHECK_EQUAL(likeness, MPI_CONGRUENT);
    MPI_Comm_compare(inter, side, &likeness), CHECK_EQUAL(likeness, MPI_UNEQUAL);
    check_every_and_free(comm, !parity, 2);

    MPI_Comm_split(inter, 0, -rank, &comm), check_every_and_free(comm, last_of_theirs, -2);
    /* Pairs; a last rank without a partner gets nothing. */
    MPI_Comm_split(inter, rank / 2, 0, &comm);
    if ((rank ^ 1) < size) check_every_and_free(comm, rank ^ 1, size);
    else CHECK(comm == MPI_COMM_NULL);

    MPI_Group first;
    MPI_Group_incl(ours, 1, (int[]){0}, &first);
    MPI_Comm_create(inter, first, &comm);
    if (rank < 2) check_every_and_free(comm, !parity, size);
    else CHECK(comm == MPI_COMM_NULL);
    MPI_Group_free(&first);
}

static void from_groups(void) {
    for (int again = 0; again < 2; again++) {
        MPI_Intercomm_create_from_groups(ours, 0, theirs, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
        CHECK_FAILS(MPI_Send(NULL, 0, MPI_INT, size, 0, comm), MPI_ERR_RANK);
        check_every_and_free(comm, !parity, 2);
    }
}

static void the_whole_group_hears_of_its_leaders_mistake(void) {
    MPI_Comm_set_errhandler(side, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Intercomm_create(side, 0, WORLD, size, 0, &comm), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Intercomm_create(side, 0, WORLD, parity, 0, &comm), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Intercomm_create(side, 0, MPI_COMM_NULL, 0, 0, &comm), MPI_ERR_COMM);
    MPI_Intercomm_create(side, 0, WORLD, !parity, 0, &comm), check_every_and_free(comm, !parity, 2);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    parity = rank % 2;
    MPI_Comm_split(WORLD, parity, 0, &side);
    /* The last rank of each side leads, while a wildcard receive on the world must be left alone. */
    MPI_Request bystander;
    int leader = size_of(side) - 1, other_leader = (size - 1) % 2 == parity ? size - 2 : size - 1;
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &bystander);
    MPI_Intercomm_create(side, leader, rank_in(side) == leader ? WORLD : MPI_COMM_NULL, other_leader, 9, &inter);
    MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD), MPI_Wait(&bystander, MPI_STATUS_IGNORE);
    CHECK(rank_in(inter) == rank / 2 && size_of(inter) == size_of(side));
    MPI_Comm_group(inter, &ours), MPI_Comm_remote_group(inter, &theirs);

    RUN(merges());
    RUN(children());
    RUN(from_groups());
    RUN(the_whole_group_hears_of_its_leaders_mistake());
    check_every_and_free(inter, !parity, 2);
    MPI_Comm_free(&side), MPI_Group_free(&ours), MPI_Group_free(&theirs);
    return MPI_Finalize();
}
