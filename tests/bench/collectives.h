/* More collectives. Part of mpibench.c. Rooted ones take turns at the root, so that none runs ahead. */

static double *doubles(char *buffer) { return (double *)buffer; }
static double sum_of_ranks(int below, int round) { return (double)round * below + below * (below - 1) / 2; }

static int set_terms(int bytes, int parts, int round) {
    int count = bytes / sizeof(double);
    for (int k = 0; (thorough || round == 0) && k < count * parts; k++) doubles(out)[k] = round + rank;
    for (int part = 1; part <= parts; part++) doubles(out)[part * count - 1] = round + rank;
    return count;
}

static void require_sum(int count, int below, int round) {
    for (int k = thorough ? 0 : count - 1; k < count; k++) require(doubles(in)[k] == sum_of_ranks(below, round), "a sum");
}

static double reduce(int bytes, int rounds) {
    for (int i = 0; i < rounds; i++) {
        int count = set_terms(bytes, 1, i);
        MPI_Reduce(out, in, count, MPI_DOUBLE, MPI_SUM, i % size, MPI_COMM_WORLD);
        if (rank == i % size) require_sum(count, size, i);
    }
    return rounds;
}

static double scan(int bytes, int rounds) {
    for (int i = 0; i < rounds; i++) {
        int count = set_terms(bytes, 1, i);
        MPI_Scan(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        require_sum(count, rank + 1, i);
    }
    return rounds;
}

static double reduce_scatter(int bytes, int rounds) {
    for (int i = 0; i < rounds; i++) {
        int count = set_terms(bytes, size, i);
        MPI_Reduce_scatter_block(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        require_sum(count, size, i);
    }
    return rounds;
}

static double iallreduce(int bytes, int rounds) {
    MPI_Request request;
    for (int i = 0; i < rounds; i++) {
        int count = set_terms(bytes, 1, i);
        MPI_Iallreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        require_sum(count, size, i);
    }
    return rounds;
}

static void stamp_for_each(int bytes, int round) {
    for (int r = 0; r < size; r++) stamp(out + (size_t)r * bytes, bytes, round + r);
}

static void require_from_each(int bytes, int round) {
    for (int r = 0; r < size; r++) require(stamped(in + (size_t)r * bytes, bytes, round + r), "a gathered block");
}

static double allgather(int bytes, int rounds) {
    for (int i = 0; i < rounds; i++) {
        stamp(out, bytes, i + rank);
        MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD);
        require_from_each(bytes, i);
    }
    return rounds;
}

static double gather(int bytes, int rounds) {
    for (int i = 0; i < rounds; i++) {
        stamp(out, bytes, i + rank);
        MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, i % size, MPI_COMM_WORLD);
        if (rank == i % size) require_from_each(bytes, i);
    }
    return rounds;
}

static double scatter(int bytes, int rounds) {
    for (int i = 0; i < rounds; i++) {
        if (rank == i % size) stamp_for_each(bytes, i);
        MPI_Scatter(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, i % size, MPI_COMM_WORLD);
        require(stamped(in, bytes, i + rank), "scatter");
    }
    return rounds;
}

static double ialltoall(int bytes, int rounds) {
    MPI_Request request;
    for (int i = 0; i < rounds; i++) {
        stamp_for_each(bytes, i + rank);
        MPI_Ialltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        require_from_each(bytes, i + rank);
    }
    return rounds;
}

/* With one use of the copy, since making it may be put off until then. */
static double comm_dup(int bytes, int rounds) {
    (void)bytes;
    for (int i = 0, members; i < rounds; i++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Allreduce((int[]){1}, &members, 1, MPI_INT, MPI_SUM, copy);
        require(members == size, "comm dup");
        MPI_Comm_free(&copy);
    }
    return rounds;
}
