/* Grids and graphs, on seven ranks. */
#include "members.h"

#define CHECK_INTS(got, ...) CHECK(!memcmp(got, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__})))

static MPI_Comm comm;
static int a[8], b[8], c[8], d[8];

static int kind_of(MPI_Comm of) {
    int kind;
    MPI_Topo_test(of, &kind);
    return kind;
}

static void dimensions(void) {
    int free[3] = {0}, partly[3] = {0, 3, 0}, prime[2] = {0}, even[2] = {0};
    MPI_Dims_create(60, 3, free), CHECK_INTS(free, 5, 4, 3);
    MPI_Dims_create(6, 3, partly), CHECK_INTS(partly, 2, 3, 1);
    MPI_Dims_create(INT32_MAX, 2, prime), CHECK_INTS(prime, INT32_MAX, 1);
    MPI_Dims_create(72, 2, even), CHECK_INTS(even, 9, 8);
    CHECK_FAILS(MPI_Dims_create(7, 3, (int[]){0, 3, 0}), MPI_ERR_DIMS);
}

static void slices(MPI_Comm grid, int row, int column) {
    MPI_Cart_sub(grid, (int[]){1, 0, 0}, &comm);
    MPI_Cart_get(comm, 1, a, b, c), CHECK(*a == 2 && *b == 0 && *c == row);
    check_members(comm, 2, (int[]){column, 3 + column}), MPI_Comm_free(&comm);
    MPI_Cart_sub(grid, (int[]){0, 1, 1}, &comm);
    check_members(comm, 3, (int[]){3 * row, 3 * row + 1, 3 * row + 2}), MPI_Comm_free(&comm);
    MPI_Cart_sub(grid, (int[]){0, 0, 0}, &comm);
    MPI_Cartdim_get(comm, a), CHECK_EQUAL(*a, 0);
    check_every_and_free(comm, rank, size);
}

static void grid(void) {
    const int lengths[] = {2, 1, 3}, periods[] = {0, 1, 1}, row = rank / 3, column = rank % 3;
    MPI_Comm made, grid;
    MPI_Cart_map(WORLD, 3, lengths, periods, a), CHECK_EQUAL(*a, rank < 6 ? rank : MPI_UNDEFINED);
    CHECK_FAILS(MPI_Cart_create(WORLD, 2, (int[]){4, 2}, periods, 0, &made), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Cartdim_get(WORLD, a), MPI_ERR_TOPOLOGY);
    MPI_Cart_create(WORLD, 3, lengths, periods, 1, &made);
    CHECK_EQUAL(made == MPI_COMM_NULL, rank == 6);
    if (rank == 6) return;
    MPI_Comm_dup(made, &grid), MPI_Comm_free(&made);
    CHECK(kind_of(grid) == MPI_CART && kind_of(WORLD) == MPI_UNDEFINED);
    MPI_Cart_get(grid, 3, a, b, c), CHECK_INTS(a, 2, 1, 3), CHECK_INTS(b, 0, 1, 1), CHECK_INTS(c, row, 0, column);
    MPI_Cart_coords(grid, 5, 3, a), CHECK_INTS(a, 1, 0, 2);
    MPI_Cart_rank(grid, (int[]){1, 7, -2}, a), CHECK_EQUAL(*a, 4);
    CHECK_FAILS(MPI_Cart_rank(grid, (int[]){2, 0, 0}, a), MPI_ERR_ARG);
    MPI_Cart_shift(grid, 0, 1, a, a + 1), CHECK_INTS(a, row ? column : MPI_PROC_NULL, row ? MPI_PROC_NULL : rank + 3);
    MPI_Cart_shift(grid, 2, -4, a, a + 1), CHECK_INTS(a, 3 * row + (column + 1) % 3, 3 * row + (column + 2) % 3);
    CHECK_FAILS(MPI_Cart_shift(grid, 3, 1, a, b), MPI_ERR_DIMS);
    slices(grid, row, column);
    MPI_Comm_free(&grid);
}

static void graph(void) {
    const int index[] = {2, 3, 3, 5}, edges[] = {1, 3, 0, 0, 3};
    MPI_Graph_map(WORLD, 4, index, edges, a), CHECK_EQUAL(*a, rank < 4 ? rank : MPI_UNDEFINED);
    CHECK_FAILS(MPI_Graph_create(WORLD, 3, index, edges, 0, &comm), MPI_ERR_RANK);
    MPI_Graph_create(WORLD, 4, index, edges, 0, &comm);
    CHECK_EQUAL(comm == MPI_COMM_NULL, rank >= 4);
    if (rank >= 4) return;
    CHECK_EQUAL(kind_of(comm), MPI_GRAPH);
    MPI_Graphdims_get(comm, a, a + 1), CHECK_INTS(a, 4, 5);
    MPI_Graph_get(comm, 8, 8, a, b), CHECK_INTS(a, 2, 3, 3, 5), CHECK_INTS(b, 1, 3, 0, 0, 3);
    MPI_Graph_neighbors_count(comm, 2, a), CHECK_EQUAL(*a, 0);
    MPI_Graph_neighbors(comm, 3, 8, a), CHECK_INTS(a, 0, 3);
    check_members(comm, 4, (int[]){0, 1, 2, 3}), MPI_Comm_free(&comm);
}

/* Each rank has an edge to the next, whose weight is its own rank. */
static void check_ring(int weighted) {
    CHECK_EQUAL(kind_of(comm), MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(comm, a, a + 1, a + 2), CHECK_INTS(a, 1, 1, weighted);
    MPI_Dist_graph_neighbors(comm, 8, a, MPI_UNWEIGHTED, 8, c, MPI_UNWEIGHTED), CHECK(*a == previous && *c == next);
    if (weighted) MPI_Dist_graph_neighbors(comm, 8, a, b, 8, c, d), CHECK(*b == previous && *d == rank);
    check_every_and_free(comm, 0, 1);
}

static void distributed(void) {
    const int all[] = {0, 1, 2, 3, 4, 5, 6}, ones[] = {1, 1, 1, 1, 1, 1, 1}, nexts[] = {1, 2, 3, 4, 5, 6, 0};
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &previous, 1, &next, &rank, MPI_INFO_NULL, 0, &comm);
    check_ring(1);
    MPI_Dist_graph_create(WORLD, rank == 2 ? 7 : 0, all, ones, nexts, rank == 2 ? all : MPI_WEIGHTS_EMPTY,
                          MPI_INFO_NULL, 0, &comm);
    check_ring(1);
    MPI_Dist_graph_create(WORLD, 1, &previous, ones, &rank, MPI_UNWEIGHTED, MPI_INFO_NULL, 1, &comm);
    check_ring(0);
    CHECK_FAILS(MPI_Dist_graph_create(WORLD, 1, &rank, ones, &size, ones, MPI_INFO_NULL, 0, &comm), MPI_ERR_RANK);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    RUN(dimensions());
    RUN(grid());
    RUN(graph());
    RUN(distributed());
    return MPI_Finalize();
}
