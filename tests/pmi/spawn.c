/* spawn one|multiple: spawns three copies of itself, which check their arguments and look up a name that
 * the parent published. */
#include <mpi.h>

#include "expect.h"

static void child(MPI_Comm parent, char **argv) {
    int rank, size, found, *appnum;
    char expected[MPI_MAX_PORT_NAME], port[MPI_MAX_PORT_NAME];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    CHECK(size == 3 && found);
    CHECK_TEXT(argv[1], *appnum == 0 ? "a b=c;" : "second");

    MPI_Bcast(expected, sizeof expected, MPI_CHAR, 0, parent);
    MPI_Lookup_name("spawn-test", MPI_INFO_NULL, port);
    CHECK_TEXT(port, expected);
    MPI_Reduce(appnum, NULL, 1, MPI_INT, MPI_SUM, 0, parent);
    MPI_Comm_disconnect(&parent);
}

static void parent(char **argv) {
    int rank, appnums = -1;
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm children;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    char *commands[] = {argv[0], argv[0]}, *first[] = {"a b=c;", NULL}, *second[] = {"second", NULL};
    if (strcmp(argv[1], "one") == 0) {
        MPI_Comm_spawn(argv[0], first, 3, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    } else {
        MPI_Comm_spawn_multiple(2, commands, (char **[]){first, second}, (int[]){1, 2},
                                (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, MPI_COMM_WORLD, &children,
                                MPI_ERRCODES_IGNORE);
    }
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("spawn-test", MPI_INFO_NULL, port);
    }
    int root = rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Bcast(port, sizeof port, MPI_CHAR, root, children);
    MPI_Reduce(NULL, &appnums, 1, MPI_INT, MPI_SUM, root, children);
    if (rank == 0) {
        MPI_Unpublish_name("spawn-test", MPI_INFO_NULL, port);
        MPI_Close_port(port);
        printf("appnums add up to %d\n", appnums);
    }
    MPI_Comm_disconnect(&children);
}

int main(int argc, char **argv) {
    MPI_Comm spawner;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&spawner);
    if (spawner == MPI_COMM_NULL) {
        parent(argv);
    } else {
        child(spawner, argv);
    }
    return MPI_Finalize();
}
