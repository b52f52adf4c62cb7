/* Buffers for the model tests. All data is pairs of ints, which each rank lays out in a way of its own.
 * Everything around the data holds GAP, and must still hold it afterwards. */
#pragma once

#include "../harness/check.h"

enum { MOST = 64, GAP = -77, MARGIN = 8 };

/* Draws that all ranks make alike, and draws of our own. */
static uint64_t common, private;
/* Differs from case to case, so that stale data does not pass. */
static unsigned salt;

/* Where a pair's two ints lie, and how far apart pairs are, in ints. */
static struct shape {
    int offsets[2], stride, items_per_pair;
    MPI_Datatype type;
} shapes[] = {{{0, 1}, 2, 2}, {{0, 1}, 2, 1}, {{0, 2}, 4, 1}, {{1, 0}, 2, 1}, {{-3, -2}, 2, 1}, {{2, -1}, 5, 1}};

static void make_shapes(void) {
    shapes[0].type = MPI_INT, shapes[1].type = MPI_2INT;
    for (struct shape *shape = shapes + 2; shape < shapes + LENGTH(shapes); shape++) {
        MPI_Datatype pair;
        int lowest = shape->offsets[shape->offsets[1] < shape->offsets[0]];
        MPI_Type_create_indexed_block(2, 1, shape->offsets, MPI_INT, &pair);
        MPI_Type_create_resized(pair, lowest * (MPI_Aint)sizeof(int), shape->stride * sizeof(int), &shape->type);
        MPI_Type_commit(&shape->type);
        MPI_Type_free(&pair);
    }
}

static void free_shapes(void) {
    for (int k = 2; k < LENGTH(shapes); k++) MPI_Type_free(&shapes[k].type);
}

static const struct shape *any_shape(void) { return &shapes[draw(&private, 2) ? 0 : draw(&private, LENGTH(shapes))]; }

/* As in MPI_Alltoall, MPI_Alltoallv and MPI_Alltoallw. */
enum style { EVEN, V, W };

struct blocks {
    int *base, ints, pairs[MOST], starts[MOST];
    const struct shape *shapes[MOST];
    /* The arguments that describe it. */
    int counts[MOST], displacements[MOST];
    MPI_Count large_counts[MOST];
    MPI_Aint large_displacements[MOST];
    MPI_Datatype types[MOST];
};

/* Uneven blocks lie in any order, with holes between them. */
static struct blocks lay_out(int count, const int *pairs, enum style style, const struct shape *shape) {
    struct blocks blocks = {.types = {shape->type}};
    int first = style == EVEN || !count ? 0 : draw(&private, count);
    for (int step = 0; step < count; step++) {
        int k = (first + step) % count;
        if (style == W) shape = any_shape(), blocks.ints += MARGIN;
        if (style == V) blocks.ints += draw(&private, 3) * shape->stride;
        blocks.shapes[k] = shape, blocks.types[k] = shape->type;
        blocks.pairs[k] = pairs[k], blocks.starts[k] = blocks.ints;
        blocks.large_counts[k] = blocks.counts[k] = pairs[k] * shape->items_per_pair;
        blocks.large_displacements[k] = blocks.displacements[k] =
            style == W ? blocks.ints * (int)sizeof(int) : blocks.ints / shape->stride * shape->items_per_pair;
        blocks.ints += pairs[k] * shape->stride;
    }
    blocks.base = (int *)malloc((blocks.ints + 2 * MARGIN) * sizeof(int)) + MARGIN;
    for (int at = -MARGIN; at < blocks.ints + MARGIN; at++) blocks.base[at] = GAP;
    return blocks;
}

static struct blocks one_block(int pairs, const struct shape *shape) { return lay_out(1, &pairs, EVEN, shape); }

static int *cell(const struct blocks *blocks, int block, int pair, int half) {
    const struct shape *shape = blocks->shapes[block];
    return &blocks->base[blocks->starts[block] + pair * shape->stride + shape->offsets[half]];
}

/* What `from` has for `to`. */
static int datum(int from, int to, int pair, int half) {
    return ((from * 67 + to) * 131071u + 2 * pair + half + salt) % 1000003;
}

static void put(struct blocks *blocks, int block, int from, int to) {
    for (int k = 0; k < 2 * blocks->pairs[block]; k++) *cell(blocks, block, k / 2, k % 2) = datum(from, to, k / 2, k % 2);
}

/* Checks a block and wipes it. */
static void take(struct blocks *blocks, int block, int from, int to) {
    for (int k = 0; k < 2 * blocks->pairs[block]; k++) {
        CHECK_EQUAL(*cell(blocks, block, k / 2, k % 2), datum(from, to, k / 2, k % 2));
        *cell(blocks, block, k / 2, k % 2) = GAP;
    }
}

/* Checks that nothing is left but what was taken. */
static void release(struct blocks *blocks) {
    for (int at = -MARGIN; at < blocks->ints + MARGIN; at++) CHECK_EQUAL(blocks->base[at], GAP);
    free(blocks->base - MARGIN);
}

/* The arguments for `blocks` at `address`, in the int form and in the large-count one. */
#define ONE(address, blocks) address, (blocks).counts[0], (blocks).types[0]
#define LIST(address, blocks) address, (blocks).counts, (blocks).displacements
#define LIST_C(address, blocks) address, (blocks).large_counts, (blocks).large_displacements

#define SPREAD(...) __VA_ARGS__
/* Calls a collective in one of its six forms. Ranks may differ in the width of their counts only. */
#define CALL(Name, name, arguments, large_arguments, comm)                                          \
    do {                                                                                            \
        MPI_Request request = MPI_REQUEST_NULL;                                                     \
        int form = draw(&common, 4), large = draw(&private, 2);                                     \
        if (form < 2 && large) MPI_##Name##_c(SPREAD large_arguments, comm);                        \
        else if (form < 2) MPI_##Name(SPREAD arguments, comm);                                      \
        else if (form == 2 && large) MPI_I##name##_c(SPREAD large_arguments, comm, &request);       \
        else if (form == 2) MPI_I##name(SPREAD arguments, comm, &request);                          \
        else if (large) MPI_##Name##_init_c(SPREAD large_arguments, comm, MPI_INFO_NULL, &request); \
        else MPI_##Name##_init(SPREAD arguments, comm, MPI_INFO_NULL, &request);                    \
        if (form == 3) MPI_Start(&request);                                                         \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                                      \
        if (form == 3) MPI_Request_free(&request);                                                  \
    } while (0)
#define CALL_EVEN(Name, name, arguments, comm) CALL(Name, name, arguments, arguments, comm)

/* A number of pairs. Each power of two up to 2^bits is as likely as the next, so every threshold gets crossed. */
static int any_size(int bits) { return draw(&common, 1 + (1 << draw(&common, bits + 1))); }

/* A size up to `most` that two ranks agree on. A fifth are zero. */
static int size_between(int from, int to, int most) {
    uint64_t seed = (salt + from * 1000003u + to) * 0x9e3779b97f4a7c15u;
    return draw(&seed, 5) ? draw(&seed, most + 1) : 0;
}
