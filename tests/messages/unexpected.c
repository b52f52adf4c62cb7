/* unexpected COUNT: that many messages arrive before any is received, and are then taken in the worst order.
 * A matcher that searched its queue would need hours for a million. */
#include "../harness/check.h"

int main(int, char **argv) {
    begin(MPI_THREAD_SINGLE);
    int count = atoi(argv[1]), *values = malloc(count * sizeof(int));
    if (rank == 0) {
        MPI_Request *sends = malloc(count * sizeof *sends);
        for (int tag = 0; tag < count; tag++) values[tag] = tag, MPI_Isend(&values[tag], 1, MPI_INT, 1, tag, WORLD, &sends[tag]);
        MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
        free(sends);
    } else {
        MPI_Probe(0, count - 1, WORLD, MPI_STATUS_IGNORE);
        double start = MPI_Wtime();
        for (int oldest = 0, newest = count - 1, turn = 0; oldest <= newest; turn++) {
            int wanted = turn % 3 == 2 ? oldest++ : newest--;
            MPI_Recv(values, 1, MPI_INT, turn % 2 ? MPI_ANY_SOURCE : 0, turn % 3 == 2 ? MPI_ANY_TAG : wanted, WORLD,
                     MPI_STATUS_IGNORE);
            CHECK_EQUAL(*values, wanted);
        }
        printf("matched %d messages in %.3f s\n", count, MPI_Wtime() - start);
    }
    free(values);
    return MPI_Finalize();
}
