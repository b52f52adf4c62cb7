/* One message of 5 GiB. Each side maps the same 40 MiB over and over, so the test needs little memory. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "../harness/check.h"

static const size_t TILE = 40 << 20, BYTES = 5ul << 30;

/* The tiles on either side of 2 GiB and 4 GiB, and the last, are memory of their own. */
static int is_private(size_t at) { return at / TILE == 51 || at / TILE == 102 || at + TILE == BYTES; }

int main(void) {
    begin(MPI_THREAD_SINGLE);
    int tile = memfd_create("tile", 0);
    uint64_t *words = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(words != MAP_FAILED && ftruncate(tile, TILE) == 0);
    for (size_t at = 0; at < BYTES; at += TILE) {
        if (!is_private(at)) mmap(words + at / 8, TILE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, tile, 0);
        else if (rank == 0) for (size_t word = at / 8; word < (at + TILE) / 8; word++) words[word] = word;
    }
    if (rank == 0) {
        MPI_Send_c(words, BYTES, MPI_BYTE, 1, 0, WORLD);
        return MPI_Finalize();
    }
    MPI_Status status;
    MPI_Count count;
    MPI_Recv_c(words, BYTES, MPI_BYTE, 0, 0, WORLD, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    CHECK_EQUAL(count, BYTES);
    CHECK_EQUAL(count_of(&status, MPI_BYTE), MPI_UNDEFINED);
    for (size_t at = 0; at < BYTES; at += TILE)
        if (is_private(at) || at == 0)
            for (size_t word = at / 8; word < (at + TILE) / 8; word++) CHECK_EQUAL(words[word], at ? word : 0);
    return MPI_Finalize();
}
