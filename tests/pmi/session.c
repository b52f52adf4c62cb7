/* Makes a communicator of all ranks but the first from a session, and prints its size. */
#include <mpi.h>

#include "expect.h"

int main(void) {
    MPI_Session session;
    MPI_Group world, rest;
    MPI_Comm communicator;
    int rank, one = 1, size;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_excl(world, 1, (int[]){0}, &rest);
    MPI_Group_rank(rest, &rank);
    if (rank != MPI_UNDEFINED) {
        MPI_Comm_create_from_group(rest, "rest", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &communicator);
        MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, communicator);
        if (rank == 0) printf("%d\n", size);
        MPI_Comm_free(&communicator);
    }
    MPI_Group_free(&rest);
    MPI_Group_free(&world);
    return MPI_Session_finalize(&session);
}
