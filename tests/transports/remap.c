/* Registered memory is replaced at the same address, and the process forks. This is built as a
 * library and run by late_loader.c, so that nothing in libc can have been interposed. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pattern.h"

enum { BYTES = 128 << 10 };

static unsigned char *map_at(void *address) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
    void *mapped = mmap(address, BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(mapped != MAP_FAILED);
    return mapped;
}

static void transfer(unsigned char *buffer, int seed) {
    fill(buffer, BYTES, rank == 0 ? seed : -1);
    if (rank == 0) MPI_Send(buffer, BYTES, MPI_BYTE, 1, 0, WORLD);
    else MPI_Recv(buffer, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(buffer, BYTES, seed));
}

/* While the child lives, the parent's writes must still go to the pages that the adapter has. */
static void transfer_beside_child(unsigned char *buffer, int old_seed, int seed) {
    int gate[2], status;
    char nothing;
    CHECK_EQUAL(pipe(gate), 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        _exit(read(gate[0], &nothing, 1) != 0 || !holds(buffer, BYTES, old_seed));
    }
    transfer(buffer, seed);
    close(gate[0]), close(gate[1]);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

int run(void) {
    static const unsigned char constant[BYTES] = {42};
    begin(MPI_THREAD_SINGLE);
    unsigned char *buffer = map_at(NULL);
    transfer(buffer, 1);
    CHECK_EQUAL(munmap(buffer, BYTES), 0);
    transfer(map_at(buffer), 2);
    transfer(map_at(buffer), 3);
    CHECK_EQUAL(madvise(buffer, BYTES, MADV_DONTNEED), 0);
    transfer(buffer, 4);
    transfer_beside_child(buffer, 4, 5);
    CHECK_EQUAL(system("true"), 0);
    transfer(buffer, 6);
    MPI_Sendrecv(constant, BYTES, MPI_BYTE, next, 0, buffer, BYTES, MPI_BYTE, next, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(!memcmp(buffer, constant, BYTES));
    return MPI_Finalize();
}
