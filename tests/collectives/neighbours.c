/* Neighbourhood collectives on random grids and graphs. */
#include "blocks.h"

/* An edge as one end sees it: the rank at the other end, and which of the sender's blocks travels on it. */
struct edge {
    int rank, block;
};
static struct edge sources[MOST], destinations[MOST];
static int in_degree, out_degree;

/* Dimensions of one and two are likely, where both neighbours are the same rank. */
static MPI_Comm any_grid(void) {
    MPI_Comm grid;
    int count = 1 + draw(&common, 3), lengths[3] = {0}, periodic[3];
    MPI_Dims_create(size, count, lengths);
    for (int d = 0; d < count; d++) periodic[d] = draw(&common, 3) > 0;
    MPI_Cart_create(WORLD, count, lengths, periodic, 0, &grid);
    in_degree = out_degree = 2 * count;
    for (int d = 0; d < count; d++) MPI_Cart_shift(grid, d, 1, &sources[2 * d].rank, &sources[2 * d + 1].rank);
    for (int k = 0; k < in_degree; k++) destinations[k] = (struct edge){sources[k].rank, k}, sources[k].block = k ^ 1;
    return grid;
}

/* It has loops, repeated edges and lonely ranks. */
static MPI_Comm any_graph(void) {
    MPI_Comm graph;
    int from[MOST], to[MOST], sent[MOST] = {0};
    in_degree = out_degree = 0;
    for (int left = draw(&common, 3 * size); left > 0; left--) {
        int source = draw(&common, size), destination = draw(&common, size), block = sent[source]++;
        if (source == rank) to[out_degree] = destination, destinations[out_degree++] = (struct edge){destination, block};
        if (destination == rank) from[in_degree] = source, sources[in_degree++] = (struct edge){source, block};
    }
    MPI_Dist_graph_create_adjacent(WORLD, in_degree, from, MPI_UNWEIGHTED, out_degree, to, MPI_UNWEIGHTED,
                                   MPI_INFO_NULL, 0, &graph);
    return graph;
}

static void exchange(MPI_Comm comm) {
    int personal = draw(&common, 2), most = any_size(13), to[MOST], from[MOST];
    enum style style = draw(&common, 2 + personal);
    int blocks = personal ? out_degree : 1;
    for (int k = 0; k < blocks; k++) to[k] = style == EVEN ? most : size_between(rank, k, most);
    for (int k = 0; k < in_degree; k++)
        from[k] = style == EVEN ? most : size_between(sources[k].rank, personal * sources[k].block, most);
    struct blocks out = lay_out(blocks, to, personal ? style : EVEN, any_shape());
    struct blocks in = lay_out(in_degree, from, style, any_shape());
    for (int k = 0; k < blocks; k++) put(&out, k, rank, k);

    if (!personal && style == EVEN)
        CALL_EVEN(Neighbor_allgather, neighbor_allgather, (ONE(out.base, out), ONE(in.base, in)), comm);
    else if (!personal)
        CALL(Neighbor_allgatherv, neighbor_allgatherv, (ONE(out.base, out), LIST(in.base, in), in.types[0]),
             (ONE(out.base, out), LIST_C(in.base, in), in.types[0]), comm);
    else if (style == EVEN)
        CALL_EVEN(Neighbor_alltoall, neighbor_alltoall, (ONE(out.base, out), ONE(in.base, in)), comm);
    else if (style == V)
        CALL(Neighbor_alltoallv, neighbor_alltoallv, (LIST(out.base, out), out.types[0], LIST(in.base, in), in.types[0]),
             (LIST_C(out.base, out), out.types[0], LIST_C(in.base, in), in.types[0]), comm);
    else
        CALL(Neighbor_alltoallw, neighbor_alltoallw,
             (out.base, out.counts, out.large_displacements, out.types, in.base, in.counts, in.large_displacements,
              in.types),
             (LIST_C(out.base, out), out.types, LIST_C(in.base, in), in.types), comm);

    for (int k = 0; k < in_degree; k++)
        if (sources[k].rank != MPI_PROC_NULL) take(&in, k, sources[k].rank, personal * sources[k].block);
    for (int k = 0; k < blocks; k++) take(&out, k, rank, k);
    release(&out), release(&in);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    common = size, private = rank;
    make_shapes();
    for (int round = 0; round < 30; round++) {
        MPI_Comm comm = round % 2 ? any_grid() : any_graph();
        for (int k = 0; k < 8; k++) salt = draw(&common, 1 << 30), exchange(comm);
        MPI_Comm_free(&comm);
    }
    free_shapes();
    MPI_Finalize();
}
