/* Makes random datatypes and prints all that MPI tells of them, to be compared with another MPI's output. */
#include "../harness/check.h"

enum { TYPES = 1500, MOST = 4, ARENA = 1 << 22 };

static uint64_t seed = 1;
static unsigned char arena[2 * ARENA], packed[ARENA];

static int between(int low, int high) { return low + draw(&seed, high - low + 1); }

/* MPICH departs from the standard for a struct that has resized members, or members of only one type. */
static MPI_Datatype random_type(int depth, int may_resize) {
    MPI_Datatype named[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_C_DOUBLE_COMPLEX};
    if (depth == 0) return named[draw(&seed, LENGTH(named))];

    int kind = draw(&seed, may_resize ? 12 : 9), count = between(kind == 8 ? 2 : 1, MOST), length = between(1, 3);
    int lengths[MOST], places[MOST], sizes[MOST], starts[MOST], ways[MOST], blocks[MOST], grid[MOST], processes = 1;
    int order = draw(&seed, 2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Aint bytes[MOST];
    MPI_Datatype old[MOST], made;
    for (int i = 0; i < count; i++) {
        old[i] = kind == 8 && i == 1 ? MPI_BYTE : random_type(draw(&seed, depth), may_resize && kind != 8);
        lengths[i] = between(1, 3), places[i] = between(-4, 9), bytes[i] = between(-20, 60);
        starts[i] = between(0, 1), sizes[i] = starts[i] + lengths[i] + between(0, 1);
        ways[i] = draw(&seed, 2) ? MPI_DISTRIBUTE_BLOCK : MPI_DISTRIBUTE_CYCLIC, blocks[i] = MPI_DISTRIBUTE_DFLT_DARG;
        processes *= grid[i] = sizes[i] > 1 ? between(1, 2) : 1;
    }
    switch (kind) {
    case 0: MPI_Type_dup(old[0], &made); break;
    case 1: MPI_Type_contiguous(count, old[0], &made); break;
    case 2: MPI_Type_vector(count, length, places[0], old[0], &made); break;
    case 3: MPI_Type_create_hvector(count, length, bytes[0], old[0], &made); break;
    case 4: MPI_Type_indexed(count, lengths, places, old[0], &made); break;
    case 5: MPI_Type_create_hindexed(count, lengths, bytes, old[0], &made); break;
    case 6: MPI_Type_create_indexed_block(count, length, places, old[0], &made); break;
    case 7: MPI_Type_create_hindexed_block(count, length, bytes, old[0], &made); break;
    case 8: MPI_Type_create_struct(count, lengths, bytes, old, &made); break;
    case 9: MPI_Type_create_resized(old[0], places[0], length * 8, &made); break;
    case 10: MPI_Type_create_subarray(count, sizes, lengths, starts, order, old[0], &made); break;
    default:
        MPI_Type_create_darray(processes, draw(&seed, processes), count, sizes, ways, blocks, grid, order, old[0], &made);
    }
    for (int i = 0; i < count; i++) {
        int integers, addresses, types, combiner;
        MPI_Type_get_envelope(old[i], &integers, &addresses, &types, &combiner);
        if (combiner != MPI_COMBINER_NAMED) MPI_Type_free(&old[i]);
    }
    return made;
}

/* Prints the calls that made a type, and frees it. */
static void print_contents(MPI_Datatype type) {
    int integer_count, address_count, type_count, combiner, integers[32], length;
    MPI_Aint addresses[MOST];
    MPI_Datatype types[MOST];
    MPI_Type_get_envelope(type, &integer_count, &address_count, &type_count, &combiner);
    if (combiner == MPI_COMBINER_NAMED) {
        char name[MPI_MAX_OBJECT_NAME];
        MPI_Type_get_name(type, name, &length);
        printf(" %s", name);
        return;
    }
    MPI_Type_get_contents(type, integer_count, address_count, type_count, integers, addresses, types);
    printf(" (%d:", combiner);
    for (int i = 0; i < integer_count; i++) printf(" %d", integers[i]);
    for (int i = 0; i < address_count; i++) printf(" @%ld", (long)addresses[i]);
    for (int i = 0; i < type_count; i++) print_contents(types[i]);
    printf(")");
    MPI_Type_free(&type);
}

static void describe(MPI_Datatype type) {
    MPI_Aint lb, extent, true_lb, true_extent;
    int bytes, position = 0;
    unsigned digest = 0;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    MPI_Type_get_extent(type, &lb, &extent);
    MPI_Type_get_true_extent(type, &true_lb, &true_extent);
    if (labs(true_lb) + true_extent + labs(extent) < ARENA)
        MPI_Pack(arena + ARENA, 2, type, packed, ARENA, &position, WORLD);
    for (int i = 0; i < position; i++) digest = digest * 31 + packed[i];
    printf("size %d bounds %ld+%ld data %ld+%ld packed %x", bytes, lb, extent, true_lb, true_extent, digest);
    print_contents(type);
    printf("\n");
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    for (int i = 0; i < LENGTH(arena); i++) arena[i] = draw(&seed, 256);
    for (int i = 0; i < TYPES; i++) describe(random_type(between(1, 3), 1));
    return MPI_Finalize();
}
