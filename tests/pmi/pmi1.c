/* pmi1 SIZE [obelia]: uses libpmi. Rank 0 prints its node's ranks. With the second argument it also tries
 * what other launchers lack, and spawns a copy of itself. */
#include <pmi.h>

#include "expect.h"

static char space[256], key[64], value[1024];
static int rank, size;

static void put_mine(const char *stem) {
    sprintf(key, "%s-%d", stem, rank);
    sprintf(value, "x=%d", rank);
    CHECK(PMI_KVS_Put(space, key, value) == PMI_SUCCESS && PMI_KVS_Commit(space) == PMI_SUCCESS);
}

static void check_theirs(const char *stem, int owner) {
    sprintf(key, "%s-%d", stem, owner);
    CHECK(PMI_KVS_Get(space, key, value, sizeof value) == PMI_SUCCESS && atoi(value + 2) == owner);
    CHECK(PMI_KVS_Get(space, key, value, 2) == PMI_ERR_INVALID_LENGTH);
}

static void use_extensions(const char *program) {
    int ends[] = {size - 1, 0};
    if (rank == 0 || rank == size - 1) {
        put_mine("end");
        CHECK(PMI_Barrier_group(ends, 2, "ends") == PMI_SUCCESS);
        check_theirs("end", size - 1 - rank);
    }
    CHECK(PMI_Barrier_group(PMI_GROUP_NODE, 0, NULL) == PMI_SUCCESS);
    if (rank == 0) {
        int error = -1;
        CHECK(PMI_Spawn_multiple(1, &program, (const char **[]){(const char *[]){"2", NULL}}, (int[]){2}, NULL,
                                 NULL, 1, &(PMI_keyval_t){"gift", "from the parent"}, &error) == PMI_SUCCESS);
        CHECK(error == 0);
    }
}

int main(int argc, char **argv) {
    int spawned, clique[64], clique_size;
    CHECK(PMI_Get_rank(&rank) == PMI_ERR_INIT);
    if (PMI_Init(&spawned) != PMI_SUCCESS) return 3;
    CHECK(PMI_Get_rank(&rank) == PMI_SUCCESS && PMI_Get_size(&size) == PMI_SUCCESS && size == atoi(argv[1]));
    CHECK(PMI_KVS_Get_my_name(space, sizeof space) == PMI_SUCCESS);

    put_mine("card");
    CHECK(PMI_Barrier() == PMI_SUCCESS);
    for (int owner = 0; owner < size; owner++) check_theirs("card", owner);
    CHECK(PMI_KVS_Get(space, "absent", value, sizeof value) == PMI_FAIL);
    CHECK(PMI_KVS_Put(space, "two", "lines\n") == PMI_ERR_INVALID_ARG);
    if (argc > 2) use_extensions(argv[0]);

    CHECK(PMI_Get_clique_size(&clique_size) == PMI_SUCCESS && PMI_Get_clique_ranks(clique, 64) == PMI_SUCCESS);
    if (rank == 0 && spawned) {
        CHECK(PMI_KVS_Get(space, "gift", value, sizeof value) == PMI_SUCCESS);
        puts(value);
    } else if (rank == 0) {
        printf("ranks %d to %d\n", clique[0], clique[clique_size - 1]);
    }
    return PMI_Finalize();
}
