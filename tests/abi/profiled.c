/* A profiler sees each call of the program once, and none that the library makes for itself. */
#include "../harness/check.h"

static int sends, barriers;

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int main(void) {
    MPI_Comm comm;
    int got;
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_split(WORLD, 0, rank, &comm);
    MPI_Send(&rank, 1, MPI_INT, next, 0, comm);
    MPI_Recv(&got, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Finalize();
    CHECK(got == previous && sends == 1 && barriers == 1);
}
