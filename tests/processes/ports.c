/* Ports, names and join within one job.
 *
 *   ports serve CLIENTS     prints a port, and accepts a job of that many ranks twice
 *   ports call SERVERS PORT connects to it once
 *   ports refused PORT      expects to be turned away
 */
#include <arpa/inet.h>
#include <unistd.h>

#include "joined.h"

static char port[MPI_MAX_PORT_NAME];
static MPI_Comm inter;

static void by_name(void) {
    MPI_Comm half;
    int serves = rank % 2 == 0;
    MPI_Comm_split(WORLD, serves, 0, &half);
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("ocean", MPI_INFO_NULL, port);
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Lookup_name("ocean", MPI_INFO_NULL, port);
    if (rank == 1) CHECK_FAILS(MPI_Publish_name("ocean", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    CHECK_FAILS((serves ? MPI_Comm_accept : MPI_Comm_connect)(rank < 2 ? port : NULL, MPI_INFO_NULL, 0, half, &inter),
                MPI_SUCCESS);
    check_joined(inter, size - size_of(half), serves);
    MPI_Comm_disconnect(&inter);

    if (rank == 0) MPI_Unpublish_name("ocean", MPI_INFO_NULL, port), MPI_Close_port(port);
    MPI_Barrier(WORLD);
    CHECK_FAILS((serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    CHECK_FAILS(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    CHECK_FAILS(MPI_Lookup_name("ocean", MPI_INFO_NULL, port), MPI_ERR_NAME);
    CHECK_FAILS(MPI_Unpublish_name("ocean", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    CHECK_FAILS(MPI_Close_port(port), MPI_ERR_PORT);
    MPI_Comm_free(&half);
}

/* The first and the last rank meet over loopback, and the socket is theirs again afterwards. */
static void by_socket(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0), theirs;
    if (rank == 0) {
        CHECK(!bind(fd, (void *)&address, sizeof address) && !listen(fd, 1));
        getsockname(fd, (void *)&address, &(socklen_t){sizeof address});
    }
    MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, WORLD);
    if (rank == 0) fd = accept(fd, NULL, NULL);
    else if (rank == size - 1) CHECK(!connect(fd, (void *)&address, sizeof address));
    else return;
    CHECK_FAILS(MPI_Comm_join(fd, &inter), MPI_SUCCESS);
    CHECK(write(fd, &rank, sizeof rank) > 0 && read(fd, &theirs, sizeof theirs) > 0 && theirs == size - 1 - rank);
    check_joined(inter, 1, rank != 0);
    MPI_Comm_disconnect(&inter), close(fd);
    CHECK_FAILS(MPI_Comm_join(-1, &inter), MPI_ERR_OTHER);
}

static void serve(int clients) {
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port), puts(port), fflush(stdout);
    for (int caller = 0; caller < 2; caller++) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &inter);
        check_joined(inter, clients, 0);
        MPI_Comm_disconnect(&inter);
    }
}

int main(int argc, char **argv) {
    begin(MPI_THREAD_SINGLE);
    if (argc == 1 || !strcmp(argv[1], "refused"))
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (argc == 1) RUN(by_name()), RUN(by_socket());
    else if (!strcmp(argv[1], "serve")) serve(atoi(argv[2]));
    else if (!strcmp(argv[1], "refused")) CHECK_FAILS(MPI_Comm_connect(argv[2], MPI_INFO_NULL, 0, WORLD, &inter), MPI_ERR_PORT);
    else {
        MPI_Comm_connect(argv[3], MPI_INFO_NULL, 0, WORLD, &inter);
        check_joined(inter, atoi(argv[2]), 1);
        MPI_Comm_disconnect(&inter);
    }
    return MPI_Finalize();
}
