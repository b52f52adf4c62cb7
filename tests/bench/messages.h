/* Point-to-point patterns beyond the plain ones. Part of mpibench.c. */

typedef int (*sender)(const void *, int, MPI_Datatype, int, int, MPI_Comm);

/* A round trip whose buffers start `skew` bytes in and move on by `step` each time. */
static double bounce(int bytes, int rounds, sender send, int source, size_t skew, size_t step) {
    for (int i = 0; in_pair() && i < rounds; i++) {
        size_t at = skew + i * step % (BUFFER - bytes - 2 * skew);
        char *from = out + at, *to = in + at + skew;
        if (!first()) MPI_Recv(to, bytes, MPI_BYTE, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (thorough || !step) stamp(from, bytes, i + rank);
        send(from, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        if (first()) MPI_Recv(to, bytes, MPI_BYTE, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (thorough || !step) require(stamped(to, bytes, i + peer), "a round trip");
    }
    return 2.0 * rounds;
}

static double unaligned(int bytes, int rounds) { return bounce(bytes, rounds, MPI_Send, peer, 3, 0); }
static double any_source(int bytes, int rounds) { return bounce(bytes, rounds, MPI_Send, MPI_ANY_SOURCE, 0, 0); }
static double synchronous(int bytes, int rounds) { return bounce(bytes, rounds, MPI_Ssend, peer, 0, 0); }

static double cold(int bytes, int rounds) {
    if (thorough) memset(out, 1, BUFFER), memset(in, 1, BUFFER);
    return bounce(bytes, rounds, MPI_Send, peer, 0, bytes + 4096);
}

/* Both directions at once. */
static double exchange(int bytes, int rounds) {
    for (int i = 0; in_pair() && i < rounds; i++) {
        stamp(out, bytes, i + rank);
        MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        require(stamped(in, bytes, i + peer), "exchange");
    }
    return rounds;
}

static double persistent(int bytes, int rounds) {
    MPI_Request requests[2];
    if (!in_pair()) return rounds;
    MPI_Recv_init(in, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(out, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[1]);
    for (int i = 0; i < rounds; i++) {
        stamp(out, bytes, i + rank);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        require(stamped(in, bytes, i + peer), "persistent");
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    return rounds;
}

/* A window of messages has all come before the first is received. */
static double unexpected(int bytes, int rounds) {
    MPI_Request requests[WINDOW];
    for (int i = 0; in_pair() && i < rounds; i++) {
        if (first()) {
            stamp(out, bytes, i);
            for (int k = 0; k < WINDOW; k++) MPI_Isend(out, bytes, MPI_BYTE, peer, k, MPI_COMM_WORLD, &requests[k]);
        }
        MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, WINDOW, NULL, 0, MPI_BYTE, peer, WINDOW, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (first()) MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        for (int k = 0; !first() && k < WINDOW; k++) {
            MPI_Recv(in, bytes, MPI_BYTE, peer, k, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            require(stamped(in, bytes, i), "unexpected");
        }
    }
    return (double)WINDOW * rounds;
}

/* Swaps one item of a type that starts with a double at byte `start` and ends with one at `end`. */
static void swap_typed(MPI_Datatype type, int count, size_t start, size_t end, int rounds) {
    MPI_Type_commit(&type);
    for (int i = 0; in_pair() && i < rounds; i++) {
        *(double *)(out + start) = *(double *)(out + end) = i + rank;
        MPI_Sendrecv(out, count, type, peer, 0, in, count, type, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        require(*(double *)(in + start) == i + peer && *(double *)(in + end) == i + peer, "a derived type");
    }
    MPI_Type_free(&type);
}

/* The three faces of a cube of doubles, each of about `bytes`. */
static double halo(int bytes, int rounds) {
    int side = 1;
    while ((side + 1) * (side + 1) * sizeof(double) <= (size_t)bytes && side < 250) side++;
    for (int axis = 0; axis < 3; axis++) {
        int whole[3] = {side + 2, side + 2, side + 2}, face[3] = {side, side, side}, corner[3] = {1, 1, 1};
        MPI_Datatype type;
        face[axis] = 1;
        MPI_Type_create_subarray(3, whole, face, corner, MPI_ORDER_C, MPI_DOUBLE, &type);
        size_t start = (whole[1] + 1) * whole[2] + 1, end = (face[0] * whole[1] + face[1]) * whole[2] + face[2];
        swap_typed(type, 1, start * sizeof(double), end * sizeof(double), rounds);
    }
    return 3.0 * rounds;
}

/* The position and the identity of particles that also have a velocity. */
static double particles(int bytes, int rounds) {
    enum { SENT = 28, WHOLE = 56 };
    MPI_Datatype fields, particle;
    MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, 48}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, WHOLE, &particle);
    MPI_Type_free(&fields);
    swap_typed(particle, bytes / SENT + 1, 0, (size_t)(bytes / SENT) * WHOLE, rounds);
    return rounds;
}
