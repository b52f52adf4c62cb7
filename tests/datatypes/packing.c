/* Packing natively and in external32. */
#include <complex.h>

#include "../harness/check.h"

static void from_absolute_addresses(void) {
    int number = 7, position = 0, bound;
    double values[2] = {1.5, 2.5};
    char packed[20];
    MPI_Aint addresses[2];
    MPI_Count large_position = 0, large_bound;
    MPI_Datatype both;
    MPI_Get_address(&number, &addresses[0]), MPI_Get_address(values, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){1, 2}, addresses, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &both);
    MPI_Type_commit(&both);
    MPI_Pack_size(1, both, WORLD, &bound), MPI_Pack_size_c(1, both, WORLD, &large_bound);
    MPI_Pack(MPI_BOTTOM, 1, both, packed, sizeof packed, &position, WORLD);
    CHECK(position == 20 && bound == 20 && large_bound == 20);

    int first;
    double rest[2];
    position = 0;
    MPI_Unpack(packed, sizeof packed, &position, &first, 1, MPI_INT, WORLD);
    large_position = position;
    MPI_Unpack_c(packed, sizeof packed, &large_position, rest, 2, MPI_DOUBLE, WORLD);
    CHECK(first == 7 && rest[0] == 1.5 && rest[1] == 2.5);
    CHECK_FAILS(MPI_Pack_c(&first, 1, MPI_INT, packed, sizeof packed, &large_position, WORLD), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(large_position, 20);
    MPI_Type_free(&both);
}

/* Checks the bytes of one value in external32, and that they give the value back. */
static void check_external(const void *value, MPI_Datatype type, int significant, const char *wanted, MPI_Aint length) {
    char packed[32], back[32] = {0};
    MPI_Aint bound, position = 0;
    MPI_Count large_position = 0, large_bound;
    MPI_Pack_external_size("external32", 1, type, &bound);
    MPI_Pack_external_size_c("external32", 3, type, &large_bound);
    MPI_Pack_external("external32", value, 1, type, packed, sizeof packed, &position);
    CHECK(bound == length && large_bound == 3 * length && position == length && !memcmp(packed, wanted, length));
    MPI_Unpack_external_c("external32", packed, length, &large_position, back, 1, type);
    CHECK(large_position == length && !memcmp(back, value, significant));
}

static void external32(void) {
    check_external(&(int){0x01020304}, MPI_INT, 4, "\1\2\3\4", 4);
    check_external(&(long){-2}, MPI_LONG, 8, "\xff\xff\xff\xfe", 4);
    check_external(&(wchar_t){0x20ac}, MPI_WCHAR, 4, "\x20\xac", 2);
    check_external(&(float complex){1 + 2 * I}, MPI_C_FLOAT_COMPLEX, 8, "\x3f\x80\0\0\x40\0\0\0", 8);
    check_external(&(long double){-1.5}, MPI_LONG_DOUBLE, 10, "\xbf\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0\0", 16);
    static const struct { short value; int index; } pair = {1, 2};
    check_external(&pair, MPI_SHORT_INT, 8, "\0\1\0\0\0\2", 6);
    CHECK_FAILS(MPI_Pack_external_size("external64", 1, MPI_INT, &(MPI_Aint){0}), MPI_ERR_UNSUPPORTED_DATAREP);
}

static void a_long_column_in_external32(void) {
    enum { ROWS = 5000 };
    static long from[ROWS][2], to[ROWS][2];
    static int packed[ROWS];
    MPI_Count end = 0;
    MPI_Aint start = 0;
    MPI_Datatype cell;
    MPI_Type_create_resized(MPI_LONG, 0, sizeof *from, &cell);
    MPI_Type_commit(&cell);
    for (int row = 0; row < ROWS; row++) from[row][0] = from[row][1] = row - 99;
    MPI_Pack_external_c("external32", from, ROWS, cell, packed, sizeof packed, &end);
    MPI_Unpack_external("external32", packed, end, &start, to, ROWS, cell);
    for (int row = 0; row < ROWS; row++) CHECK(to[row][0] == row - 99 && to[row][1] == 0);
    MPI_Type_free(&cell);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    from_absolute_addresses();
    external32();
    a_long_column_in_external32();
    return MPI_Finalize();
}
