/* Predefined operations against C's own arithmetic, and the program's own operations. */
#include <complex.h>

#include "../harness/check.h"

enum { ITEMS = 67 };

#define CHECK_OP(ctype, datatype, op, formula)                                        \
    do {                                                                              \
        ctype input[ITEMS], inout[ITEMS], before[ITEMS];                              \
        for (int i = 0; i < ITEMS; i++) input[i] = (ctype)(i % 7 - 3) / 2, before[i] = inout[i] = (ctype)(i - 9) / 3; \
        MPI_Reduce_local(input, inout, ITEMS, datatype, op);                          \
        for (int i = 0; i < ITEMS; i++) {                                             \
            ctype a = input[i], b = before[i];                                        \
            CHECK(inout[i] == (ctype)(formula));                                      \
        }                                                                             \
    } while (0)

#define CHECK_RING(ctype, datatype) CHECK_OP(ctype, datatype, MPI_SUM, a + b); CHECK_OP(ctype, datatype, MPI_PROD, a * b)
#define CHECK_REAL(ctype, datatype) \
    CHECK_RING(ctype, datatype);    \
    CHECK_OP(ctype, datatype, MPI_MAX, a > b ? a : b); \
    CHECK_OP(ctype, datatype, MPI_MIN, a < b ? a : b)

static void predefined(void) {
    CHECK_REAL(signed char, MPI_SIGNED_CHAR);
    CHECK_REAL(unsigned short, MPI_UNSIGNED_SHORT);
    CHECK_REAL(long, MPI_LONG);
    CHECK_REAL(float, MPI_FLOAT);
    CHECK_REAL(double, MPI_DOUBLE_PRECISION);
    CHECK_REAL(long double, MPI_LONG_DOUBLE);
    CHECK_RING(double complex, MPI_C_DOUBLE_COMPLEX);
    CHECK_RING(long double complex, MPI_C_LONG_DOUBLE_COMPLEX);
    CHECK_OP(int, MPI_INT, MPI_LAND, a && b);
    CHECK_OP(int, MPI_LOGICAL, MPI_LOR, a || b);
    CHECK_OP(short, MPI_SHORT, MPI_LXOR, !a != !b);
    CHECK_OP(unsigned char, MPI_BYTE, MPI_BAND, a & b);
    CHECK_OP(MPI_Aint, MPI_AINT, MPI_BOR, a | b);
    CHECK_OP(uint32_t, MPI_UINT32_T, MPI_BXOR, a ^ b);
}

static void locations(void) {
    struct { long double value; int index; } input[] = {{1, 5}, {3, 5}, {2, 5}}, inout[] = {{2, 7}, {2, 7}, {2, 7}};
    MPI_Reduce_local_c(input, inout, 3, MPI_LONG_DOUBLE_INT, MPI_MAXLOC);
    CHECK(inout[0].index == 7 && inout[1].index == 5 && inout[1].value == 3 && inout[2].index == 5);
}

/* Appends decimal digits, which does not commute. It asks the datatype where the items are. */
static void append(void *input, void *inout, int *count, MPI_Datatype *datatype) {
    MPI_Aint lb, extent;
    CHECK_EQUAL(MPI_Type_get_extent(*datatype, &lb, &extent), MPI_SUCCESS);
    for (int i = 0; i < *count; i++) {
        int *left = (int *)((char *)input + i * extent), *right = (int *)((char *)inout + i * extent), scale = 1;
        while (scale <= *right) scale *= 10;
        *right += *left * scale;
    }
}

static void append_large(void *input, void *inout, MPI_Count *count, MPI_Datatype *datatype) {
    append(input, inout, &(int){*count}, datatype);
}

static void an_operation_outlives_its_handles(void) {
    int digits[4] = {rank + 1, -1, rank + 1, -1}, all[4] = {0}, wanted = 0, commutes;
    MPI_Datatype spaced;
    MPI_Request request;
    MPI_Op op;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(append, 0, &op);
    MPI_Op_commutative(op, &commutes);
    MPI_Iallreduce(digits, all, 2, spaced, op, WORLD, &request);
    MPI_Op_free(&op), MPI_Type_free(&spaced);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int r = 0; r < size; r++) wanted = 10 * wanted + r + 1;
    CHECK(!commutes && op == MPI_OP_NULL && all[0] == wanted && all[1] == 0 && all[2] == wanted);

    MPI_Op_create_c(append_large, 0, &op);
    MPI_Reduce_local(&(int){9}, &all[1], 1, MPI_INT, op);
    CHECK_EQUAL(all[1], 9);
    MPI_Op_free(&op);
}

static void bad_arguments(void) {
    double input = 0, inout = 0;
    MPI_Op op = MPI_SUM;
    CHECK_FAILS(MPI_Reduce_local(&input, &inout, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
    CHECK_FAILS(MPI_Reduce_local(&input, &inout, 1, MPI_DOUBLE, MPI_MAXLOC), MPI_ERR_OP);
    CHECK_FAILS(MPI_Reduce_local(&input, &inout, 1, MPI_DOUBLE, MPI_OP_NULL), MPI_ERR_OP);
    CHECK_FAILS(MPI_Reduce_local(&input, &input, 1, MPI_DOUBLE, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Op_free(&op), MPI_ERR_OP);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    predefined();
    locations();
    an_operation_outlives_its_handles();
    bad_arguments();
    return MPI_Finalize();
}
