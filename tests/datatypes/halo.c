/* Messages that are scattered on both sides, by different datatypes, and too long to be sent in one piece. */
#include <stddef.h>

#include "../harness/check.h"

enum { SIDE = 66, PARTICLES = 40000 };

static double cell(int owner, int i, int j, int k) { return ((owner * SIDE + i) * SIDE + j) * SIDE + k; }

static MPI_Datatype face(int axis, int at) {
    int sizes[] = {SIDE, SIDE, SIDE}, lengths[] = {SIDE - 2, SIDE - 2, SIDE - 2}, starts[] = {1, 1, 1};
    MPI_Datatype type;
    lengths[axis] = 1, starts[axis] = at;
    MPI_Type_create_subarray(3, sizes, lengths, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

static void faces_of_a_cube(int axis) {
    static double cube[SIDE][SIDE][SIDE];
    MPI_Datatype inner = face(axis, SIDE - 2), ghost = face(axis, 0);
    for (int n = 0; n < SIDE * SIDE * SIDE; n++) (&cube[0][0][0])[n] = cell(rank, 0, 0, n);
    MPI_Sendrecv(cube, 1, inner, next, 0, cube, 1, ghost, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int n = 0; n < SIDE * SIDE * SIDE; n++) {
        int at[] = {n / SIDE / SIDE, n / SIDE % SIDE, n % SIDE}, is_ghost = at[axis] == 0;
        double found = cube[at[0]][at[1]][at[2]];
        for (int other = 0; other < 3; other++) is_ghost &= other == axis || (at[other] > 0 && at[other] < SIDE - 1);
        if (is_ghost) at[axis] = SIDE - 2;
        CHECK(found == cell(is_ghost ? previous : rank, at[0], at[1], at[2]));
    }
    MPI_Type_free(&inner), MPI_Type_free(&ghost);
}

/* An array of structures goes into a structure of arrays. Both types are freed while in use. */
static void particles(void) {
    static struct particle { char kind; double mass, unsent; int id; } from[PARTICLES];
    static struct { int id[PARTICLES]; double mass[PARTICLES]; char kind[PARTICLES]; } to;
    static int lengths[3 * PARTICLES];
    static MPI_Aint places[3 * PARTICLES];
    static MPI_Datatype types[3 * PARTICLES];
    for (int i = 0; i < PARTICLES; i++) {
        const void *fields[] = {&to.kind[i], &to.mass[i], &to.id[i]};
        from[i] = (struct particle){i % 100, i + 0.5, -1, i + rank};
        for (int f = 0; f < 3; f++) {
            lengths[3 * i + f] = 1, types[3 * i + f] = (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_INT}[f];
            MPI_Get_address(fields[f], &places[3 * i + f]);
        }
    }
    MPI_Aint offsets[] = {0, offsetof(struct particle, mass), offsetof(struct particle, id)};
    MPI_Datatype sent, received;
    MPI_Request requests[2];
    MPI_Type_create_struct(3, lengths, offsets, types, &sent);
    MPI_Type_create_struct(3 * PARTICLES, lengths, places, types, &received);
    MPI_Type_commit(&sent), MPI_Type_commit(&received);
    MPI_Isend(from, PARTICLES, sent, next, 1, WORLD, &requests[0]);
    MPI_Irecv(MPI_BOTTOM, 1, received, previous, 1, WORLD, &requests[1]);
    MPI_Type_free(&sent), MPI_Type_free(&received);
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
    for (int i = 0; i < PARTICLES; i++) CHECK(to.kind[i] == i % 100 && to.mass[i] == i + 0.5 && to.id[i] == i + previous);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    for (int axis = 0; axis < 3; axis++) faces_of_a_cube(axis);
    particles();
    return MPI_Finalize();
}
