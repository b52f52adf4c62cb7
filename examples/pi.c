/* Computes pi as the integral of 4 / (1 + x^2) from 0 to 1, a share of the steps on each rank. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
    const int steps = 10000000;
    int rank, size, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    double share = 0, pi;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
    printf("rank %d of %d runs on %s\n", rank, size, host);
    fflush(stdout);

    for (int step = rank; step < steps; step += size) {
        double x = (step + 0.5) / steps;
        share += 4 / (1 + x * x) / steps;
    }
    MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("pi is about %.10f\n", pi);

    MPI_Finalize();
    return 0;
}
