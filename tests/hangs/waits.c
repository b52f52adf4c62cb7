/* Programs that hang, and programs that only seem to. The first argument names one. They run on 3 ranks. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Long enough for a deadlock to have been reported. */
enum { PAUSE_SECONDS = 7, LARGE = 8 << 20 };

static char large[LARGE];
static int rank, word;

static void receive(int from, int tag) { MPI_Recv(&word, 1, MPI_INT, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
static void send(int to, int tag) { MPI_Send(&rank, 1, MPI_INT, to, tag, MPI_COMM_WORLD); }

static void receives(void) {
    if (rank < 2) receive(1 - rank, 5);
    else pause();
}

static void sends(void) {
    if (rank < 2) MPI_Send(large, LARGE, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
}

static void wrong_tag(void) {
    if (rank == 0) receive(1, 7);
    if (rank == 1) send(0, 8);
}

static void probes(void) {
    if (rank < 2) MPI_Probe(1 - rank, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void wrong_communicator(void) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_name(copy, "copy");
    if (rank == 0) receive(1, 7);
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 7, copy);
}

static void skipped_barrier(void) {
    if (rank != 1) MPI_Barrier(MPI_COMM_WORLD);
}

static void early_finalize(void) {
    if (rank == 0) receive(2, 0);
    if (rank == 1) pause();
}

static void cycle(void) { receive((rank + 1) % 3, 0); }

static void several_requests(void) {
    MPI_Request requests[2];
    int words[2], index;
    if (rank != 0) receive(0, 0);
    for (int peer = 1; peer < 3; peer++)
        MPI_Irecv(&words[peer - 1], 1, MPI_INT, peer, peer, MPI_COMM_WORLD, &requests[peer - 1]);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
}

/* From here on, ranks 0 and 1 wait for each other and something else lets them go. */

static void computation(void) {
    if (rank == 0) receive(MPI_ANY_SOURCE, 0), send(1, 0);
    if (rank == 1) receive(0, 0);
    if (rank == 2) sleep(PAUSE_SECONDS), send(0, 0);
}

static void slow_io(void) {
    if (rank == 0 && read(open("pipe", O_RDONLY), &word, 1) != 1) MPI_Abort(MPI_COMM_WORLD, 9);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 1 is stopped, or cut off, in its receive, and then the file `go` lets its message leave. */
static void late_message(void) {
    char name[32];
    snprintf(name, sizeof name, "rank%d.%d.pid", rank, getpid());
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) send(1, 1), receive(1, 1);
    if (rank == 1) receive(0, 1), send(0, 1);
    close(creat(name, 0600));
    while (rank == 0 && access("go", F_OK)) usleep(10000);
    if (rank == 0) send(1, 0), receive(1, 0);
    if (rank == 1) receive(0, 0), send(0, 0);
}

static void *send_later(void *unused) {
    sleep(PAUSE_SECONDS);
    send(1, 0);
    return unused;
}

static void *pass_on(void *unused) {
    MPI_Recv(NULL, 0, MPI_INT, 2, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    send(1, 0);
    return unused;
}

static void with_thread(void *(*helper)(void *)) {
    pthread_t thread;
    if (rank == 0) pthread_create(&thread, NULL, helper, NULL), receive(1, 0), pthread_join(thread, NULL);
    if (rank == 1) receive(0, 0), send(0, 0);
}

static void busy_thread(void) { with_thread(send_later); }

static void waiting_thread(void) {
    with_thread(pass_on);
    if (rank == 2) sleep(PAUSE_SECONDS), MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
}

static void held_lock(void) {
    MPI_Win window;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (rank == 2) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window), MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    if (rank == 2) MPI_Win_flush(1, window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
        MPI_Win_unlock(1, window);
        MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 2) sleep(PAUSE_SECONDS), MPI_Win_unlock(1, window);
    MPI_Win_free(&window);
}

/* Nobody ever connects. */
static void accept_forever(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm joined;
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &joined);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(receives),        CASE(sends),          CASE(wrong_tag),    CASE(wrong_communicator),
    CASE(skipped_barrier), CASE(early_finalize), CASE(cycle),        CASE(several_requests),
    CASE(computation),     CASE(slow_io),        CASE(late_message), CASE(busy_thread),
    CASE(waiting_thread),  CASE(held_lock),      CASE(accept_forever), CASE(probes),
};

int main(int argc, char **argv) {
    int level = strstr(argv[1], "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, level, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t each = 0; each < sizeof cases / sizeof *cases; each++)
        if (!strcmp(argv[1], cases[each].name)) return cases[each].run(), MPI_Finalize();
    return 2;
}
