/* Spawns itself: one job, then one of two sections whose ranks spawn again. Children get their role as arguments. */
#include "joined.h"

static char *self;

static void spawn_leaves(MPI_Comm from) {
    MPI_Comm children;
    char parents[12];
    int codes[2] = {-1, -1}, root = size_of(from) - 1, is_root = rank_in(from) == root;
    sprintf(parents, "%d", size_of(from));
    char *arguments[] = {parents, "a leaf; x=\"y\"", NULL};
    MPI_Comm_spawn(is_root ? self : (char *)8192, is_root ? arguments : (char **)8192, is_root ? 2 : -1,
                   MPI_INFO_NULL, root, from, &children, codes);
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS);
    check_joined(children, 2, 0);
    MPI_Comm_disconnect(&children);
    CHECK(children == MPI_COMM_NULL);
}

static void spawn_sections(void) {
    MPI_Comm children;
    char parents[12], *first[] = {parents, "0", NULL}, *second[] = {parents, "1", NULL};
    sprintf(parents, "%d", size);
    MPI_Comm_spawn_multiple(2, (char *[]){self, self}, (char **[]){first, second}, (int[]){1, 2},
                            (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    check_joined(children, 3, 0);
    MPI_Comm_free(&children);
}

static void be_a_child(MPI_Comm parent, int parents, const char *role) {
    MPI_Comm again;
    char name[MPI_MAX_OBJECT_NAME];
    int *section, found;
    MPI_Comm_get_parent(&again), CHECK(again == parent);
    MPI_Comm_get_name(parent, name, &found), CHECK(!strcmp(name, "MPI_COMM_PARENT"));
    check_joined(parent, parents, 1);
    if (!strcmp(role, "a leaf; x=\"y\"")) MPI_Comm_disconnect(&parent);
    else {
        MPI_Comm_get_attr(WORLD, MPI_APPNUM, &section, &found), CHECK(found && *section == (rank > 0));
        CHECK_EQUAL(*role, '0' + *section);
        if (rank == 2) spawn_leaves(MPI_COMM_SELF);
        MPI_Comm_free(&parent);
    }
    MPI_Comm_get_parent(&again), CHECK(again == MPI_COMM_NULL);
    if (rank == 0) printf("child of %d done\n", parents);
}

int main(int, char **argv) {
    MPI_Comm parent, none;
    self = argv[0];
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) be_a_child(parent, atoi(argv[1]), argv[2]);
    else {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        CHECK_FAILS(MPI_Comm_spawn("no-such-program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &none,
                                   MPI_ERRCODES_IGNORE), MPI_ERR_SPAWN);
        CHECK_FAILS(MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, size, WORLD, &none, MPI_ERRCODES_IGNORE),
                    MPI_ERR_ROOT);
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
        spawn_leaves(WORLD), spawn_sections();
    }
    return MPI_Finalize();
}
