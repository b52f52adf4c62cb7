/* pmi2 SIZE [obelia]: uses Slurm's libpmi2 or ours. Rank 0 prints the process mapping. With the second
 * argument it also uses names, and spawns a copy of itself. */
#include <pmi2.h>

#include "expect.h"

static char job[256], key[64], value[PMI2_MAX_VALLEN];
static int rank, size, length, found;

static void use_store(const char *stem) {
    sprintf(key, "card-%d", rank);
    sprintf(value, "%s%d", stem, rank);
    CHECK(PMI2_KVS_Put(key, value) == PMI2_SUCCESS && PMI2_KVS_Fence() == PMI2_SUCCESS);
    for (int owner = 0; owner < size; owner++) {
        sprintf(key, "card-%d", owner);
        CHECK(PMI2_KVS_Get(owner % 2 ? job : NULL, PMI2_ID_NULL, key, value, sizeof value, &length) == 0);
        CHECK(strncmp(value, stem, 6) == 0 && atoi(value + 6) == owner && length == (int)strlen(value));
    }
    CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, "absent", value, sizeof value, &length) != PMI2_SUCCESS);
}

static void use_node_attributes(void) {
    int numbers[2];
    sprintf(key, "pair-%d", rank);
    CHECK(PMI2_Info_PutNodeAttr(key, "4,-5") == PMI2_SUCCESS);
    CHECK(PMI2_Info_GetNodeAttr(key, value, sizeof value, &found, 1) == PMI2_SUCCESS && found);
    CHECK(PMI2_Info_GetNodeAttrIntArray(key, numbers, 2, &length, &found) == PMI2_SUCCESS);
    CHECK(found && length == 2 && numbers[1] == -5);
    CHECK(PMI2_Info_GetNodeAttr("absent", value, sizeof value, &found, 0) == PMI2_SUCCESS && !found);
}

static void use_ring(void) {
    char left[16], right[16];
    int position, ring_size;
    sprintf(value, "%d", rank);
    CHECK(PMIX_Ring(value, &position, &ring_size, left, right, sizeof left) == PMI2_SUCCESS);
    CHECK(position == rank && ring_size == size);
    CHECK(atoi(left) == (rank + size - 1) % size && atoi(right) == (rank + 1) % size);
}

static void use_names_and_spawn(const char *program) {
    CHECK(PMI2_Nameserv_publish("pmi2-test", NULL, "a port") == PMI2_SUCCESS);
    CHECK(PMI2_Nameserv_lookup("pmi2-test", NULL, value, sizeof value) == PMI2_SUCCESS);
    CHECK_TEXT(value, "a port");
    CHECK(PMI2_Nameserv_unpublish("pmi2-test", NULL) == PMI2_SUCCESS);

    const struct MPID_Info gift = {.key = "gift", .value = "from the parent"}, *preput[] = {&gift};
    const char *arguments[] = {"2"};
    int errors[2];
    CHECK(PMI2_Job_Spawn(1, &program, (int[]){1}, (const char **[]){arguments}, (int[]){2}, (int[]){0},
                         (const struct MPID_Info *[]){NULL}, 1, preput, value, sizeof value, errors) == 0);
    CHECK(value[0] && strcmp(value, job) != 0);
}

int main(int argc, char **argv) {
    int spawned, appnum;
    if (PMI2_Init(&spawned, &size, &rank, &appnum) != PMI2_SUCCESS) return 3;
    CHECK(size == atoi(argv[1]) && PMI2_Initialized() && PMI2_Job_GetId(job, sizeof job) == PMI2_SUCCESS);
    use_store(argc > 2 ? "a;b = " : "a,b = "); /* Slurm's server loses semicolons. */
    use_node_attributes();
    use_ring();
    if (rank == 0 && argc > 2) use_names_and_spawn(argv[0]);

    if (spawned) {
        CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, "gift", value, sizeof value, &length) == PMI2_SUCCESS);
    } else {
        CHECK(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found) == 0 && found);
    }
    if (rank == 0) puts(value);
    return PMI2_Finalize();
}
