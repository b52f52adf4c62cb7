/* Names, large counts, Fortran kinds, the counts in a status, and bad arguments. */
#include <limits.h>

#include "../harness/check.h"

static int combiner_of(MPI_Datatype type) {
    MPI_Count integers, addresses, counts, types;
    int combiner;
    MPI_Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner);
    return combiner;
}

static void names(void) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Datatype copy;
    MPI_Type_get_name(MPI_DOUBLE_INT, name, &length);
    CHECK(!strcmp(name, "MPI_DOUBLE_INT") && length == 14);
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_get_name(copy, name, &length);
    CHECK_EQUAL(length, 0);
    MPI_Type_set_name(copy, "cell");
    MPI_Type_get_name(copy, name, &length);
    CHECK(!strcmp(name, "cell"));
    MPI_Type_free(&copy);
    CHECK(copy == MPI_DATATYPE_NULL);
}

/* Checks what a large-count call made, and that its arguments come back as large counts. */
static void check_large(MPI_Datatype type, MPI_Count bytes, int combiner, MPI_Count arguments, MPI_Count last) {
    MPI_Count integers, addresses, counts, types, values[8], got;
    int small[8], unused;
    MPI_Datatype old[2];
    MPI_Type_size_c(type, &got);
    CHECK_EQUAL(got, bytes);
    MPI_Type_size(type, &unused);
    CHECK_EQUAL(unused, bytes > INT_MAX ? MPI_UNDEFINED : bytes);
    MPI_Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &unused);
    CHECK(unused == combiner && addresses == 0 && counts == arguments);
    MPI_Type_get_contents_c(type, integers, 0, counts, types, small, NULL, values, old);
    CHECK(values[counts - 1] == last && old[0] == MPI_INT);
    CHECK(MPI_Type_get_envelope(type, &unused, &unused, &unused, &unused) != MPI_SUCCESS);
    MPI_Type_free(&type);
}

static void large_counts(void) {
    const MPI_Count big = 1LL << 33, one[] = {1}, bigs[] = {big};
    const int block[] = {MPI_DISTRIBUTE_BLOCK}, usual[] = {MPI_DISTRIBUTE_DFLT_DARG}, two[] = {2};
    MPI_Datatype type, ints[] = {MPI_INT};
    MPI_Count lb, extent;
    MPI_Type_contiguous_c(big, MPI_INT, &type);
    check_large(type, 4 * big, MPI_COMBINER_CONTIGUOUS, 1, big);
    MPI_Type_vector_c(big, 1, 2, MPI_INT, &type);
    MPI_Type_get_extent_c(type, &lb, &extent);
    CHECK_EQUAL(extent, 8 * big - 4);
    MPI_Type_get_true_extent_c(type, &lb, &extent);
    CHECK_EQUAL(extent, 8 * big - 4);
    check_large(type, 4 * big, MPI_COMBINER_VECTOR, 3, 2);
    MPI_Type_create_hvector_c(2, 1, big, MPI_INT, &type);
    check_large(type, 8, MPI_COMBINER_HVECTOR, 3, big);
    MPI_Type_indexed_c(1, bigs, one, MPI_INT, &type);
    check_large(type, 4 * big, MPI_COMBINER_INDEXED, 3, 1);
    MPI_Type_create_hindexed_c(1, one, bigs, MPI_INT, &type);
    check_large(type, 4, MPI_COMBINER_HINDEXED, 3, big);
    MPI_Type_create_indexed_block_c(1, 2, bigs, MPI_INT, &type);
    check_large(type, 8, MPI_COMBINER_INDEXED_BLOCK, 3, big);
    MPI_Type_create_hindexed_block_c(1, 2, bigs, MPI_INT, &type);
    check_large(type, 8, MPI_COMBINER_HINDEXED_BLOCK, 3, big);
    MPI_Type_create_struct_c(1, one, bigs, ints, &type);
    check_large(type, 4, MPI_COMBINER_STRUCT, 3, big);
    MPI_Type_create_subarray_c(1, bigs, one, one, MPI_ORDER_C, MPI_INT, &type);
    check_large(type, 4, MPI_COMBINER_SUBARRAY, 3, 1);
    MPI_Type_create_darray_c(2, 1, 1, bigs, block, usual, two, MPI_ORDER_C, MPI_INT, &type);
    check_large(type, 2 * big, MPI_COMBINER_DARRAY, 1, big);
    MPI_Type_create_resized_c(MPI_INT, -big, 2 * big, &type);
    MPI_Type_get_extent_x(type, &lb, &extent);
    CHECK(lb == -big && extent == 2 * big);
    MPI_Type_get_true_extent_x(type, &lb, &extent);
    CHECK(lb == 0 && extent == 4);
    check_large(type, 4, MPI_COMBINER_RESIZED, 2, 2 * big);
}

static void fortran_kinds(void) {
    MPI_Datatype type, again;
    MPI_Count bytes;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    MPI_Type_size_x(type, &bytes);
    CHECK(type == again && bytes == 8 && combiner_of(type) == MPI_COMBINER_F90_REAL);
    double half = 0.5, sum = 1;
    MPI_Reduce_local(&half, &sum, 1, type, MPI_SUM);
    CHECK(sum == 1.5);
    MPI_Type_create_f90_complex(6, 30, &type);
    MPI_Type_size_x(type, &bytes);
    CHECK_EQUAL(bytes, 8);
    MPI_Type_create_f90_integer(4, &type);
    MPI_Type_size_x(type, &bytes);
    CHECK_EQUAL(bytes, 2);
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    CHECK(type == MPI_REAL8);
    MPI_Type_get_value_index(MPI_SHORT, MPI_INT, &type);
    CHECK(type == MPI_SHORT_INT);
    MPI_Type_get_value_index(MPI_BYTE, MPI_FLOAT, &type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void elements_of_a_partial_item(void) {
    MPI_Datatype record;
    MPI_Status status;
    MPI_Count large;
    int elements;
    MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &record);
    MPI_Type_commit(&record);
    MPI_Status_set_elements(&status, MPI_BYTE, 16 + 8);
    MPI_Get_elements(&status, record, &elements);
    CHECK(elements == 5 && count_of(&status, record) == MPI_UNDEFINED);
    MPI_Status_set_elements_c(&status, MPI_INT, 1LL << 34);
    MPI_Get_count_c(&status, record, &large);
    CHECK(large == 1LL << 32 && count_of(&status, record) == MPI_UNDEFINED);
    MPI_Get_elements_c(&status, record, &large);
    CHECK_EQUAL(large, 3LL << 32);
    MPI_Status_set_elements_x(&status, MPI_INT, 4);
    MPI_Get_elements_x(&status, record, &large);
    CHECK_EQUAL(large, 3);
    MPI_Type_free(&record);
}

static void removed_calls(void) {
    MPI_Datatype marked, strided, listed;
    MPI_Aint lb, ub, extent, address, same;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
    MPI_Type_hvector(2, 1, 9, marked, &strided);
    MPI_Type_hindexed(1, (int[]){1}, (MPI_Aint[]){1}, strided, &listed);
    MPI_Type_lb(listed, &lb), MPI_Type_ub(listed, &ub), MPI_Type_extent(listed, &extent);
    CHECK(lb == -2 && ub == 16 && extent == 18);
    MPI_Address(&ub, &address), MPI_Get_address((char *)&ub + 3, &same);
    CHECK(MPI_Aint_diff(same, address) == 3 && MPI_Aint_add(address, 3) == same);
    MPI_Type_free(&marked), MPI_Type_free(&strided), MPI_Type_free(&listed);
}

static void bad_arguments(void) {
    MPI_Datatype type = MPI_INT, stale;
    int value = 0;
    CHECK_FAILS(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Type_contiguous_c(LLONG_MAX, MPI_INT, &type), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Type_create_f90_integer(99, &type), MPI_ERR_ARG);
    MPI_Type_contiguous(1, MPI_INT, &type);
    CHECK_FAILS(MPI_Send(&value, 1, type, rank, 0, WORLD), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Type_get_contents(type, 0, 0, 1, NULL, NULL, &stale), MPI_ERR_ARG);
    stale = type;
    MPI_Type_free(&type);
    CHECK_FAILS(MPI_Type_commit(&stale), MPI_ERR_TYPE);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    names();
    large_counts();
    fortran_kinds();
    elements_of_a_partial_item();
    removed_calls();
    bad_arguments();
    return MPI_Finalize();
}
