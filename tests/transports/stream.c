/* stream ROUNDS COMMAND: two ranks stream numbered messages of mixed lengths both ways. Half-way, with
 * messages in flight, rank 0 runs the shell command, which may cut a wire. */
#include "pattern.h"

enum { WINDOW = 24, LONGEST = 600001 };

static size_t length_of(int number) {
    return number % 12 == 5 ? LONGEST : number % 3 ? (size_t)number * 37 % 200 : 5000;
}

int main(int argc, char **argv) {
    static unsigned char out[WINDOW][LONGEST], in[WINDOW][LONGEST];
    MPI_Request requests[2 * WINDOW];
    MPI_Status statuses[2 * WINDOW];
    begin(MPI_THREAD_SINGLE);
    CHECK(argc == 3 && size == 2);
    for (int round = 0, rounds = atoi(argv[1]); round < rounds; round++) {
        for (int slot = 0, number = round * WINDOW; slot < WINDOW; slot++, number++) {
            fill(out[slot], length_of(number), number + rank);
            MPI_Irecv(in[slot], LONGEST, MPI_BYTE, next, MPI_ANY_TAG, WORLD, &requests[slot]);
            MPI_Isend(out[slot], length_of(number), MPI_BYTE, next, number, WORLD, &requests[WINDOW + slot]);
            if (rank == 0 && round == rounds / 2 && slot == WINDOW / 2) CHECK_EQUAL(system(argv[2]), 0);
        }
        MPI_Waitall(2 * WINDOW, requests, statuses);
        for (int slot = 0, number = round * WINDOW; slot < WINDOW; slot++, number++) {
            CHECK_EQUAL(statuses[slot].MPI_TAG, number);
            CHECK_EQUAL(count_of(&statuses[slot], MPI_BYTE), length_of(number));
            CHECK(holds(in[slot], length_of(number), number + next));
        }
    }
    return MPI_Finalize();
}
