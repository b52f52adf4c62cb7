/* One-sided transfers to the last rank, and a collective write. Part of mpibench.c. */

enum { EXPOSED = 16 << 20 };
static MPI_Win large_window;
static char *exposed;

static void expose(int bytes) {
    require(bytes <= EXPOSED, "set-up");
    if (!exposed) MPI_Win_allocate(EXPOSED, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &exposed, &large_window);
}

static void write_there(int bytes) { MPI_Put(out, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, large_window); }
static void read_there(int bytes) { MPI_Get(in, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, large_window); }

static void merge_there(int bytes) {
    int count = bytes / sizeof(long);
    MPI_Accumulate(out, count, MPI_LONG, peer, 0, count, MPI_LONG, MPI_BOR, large_window);
}

/* None of the three changes what the first put left. */
static double passively(void (*transfer)(int), int bytes, int rounds) {
    expose(bytes);
    if (!first()) return rounds;
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, large_window);
    if (thorough) stamp(out, bytes, 1), write_there(bytes), MPI_Win_flush(peer, large_window);
    for (int i = 0; i < rounds; i++) transfer(bytes), MPI_Win_flush(peer, large_window);
    if (thorough) read_there(bytes);
    MPI_Win_unlock(peer, large_window);
    require(!thorough || stamped(in, bytes, 1), "a window");
    return rounds;
}

static double put(int bytes, int rounds) { return passively(write_there, bytes, rounds); }
static double get(int bytes, int rounds) { return passively(read_there, bytes, rounds); }
static double accumulate(int bytes, int rounds) { return passively(merge_there, bytes, rounds); }

static double fence(int bytes, int rounds) {
    expose(bytes);
    for (int i = 0; i < rounds; i++) {
        stamp(out, bytes, i + rank);
        MPI_Win_fence(MPI_MODE_NOPRECEDE, large_window);
        if (in_pair()) write_there(bytes);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, large_window);
        require(!in_pair() || stamped(exposed, bytes, i + peer), "fence");
    }
    return rounds;
}

/* The ranks' blocks of 512 bytes interleave in the file. */
static double write_all(int bytes, int rounds) {
    enum { BLOCK = 512 };
    char path[64];
    MPI_File file;
    MPI_Datatype blocks;
    snprintf(path, sizeof path, "/tmp/mpibench-%d", getpid());
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_Type_vector(bytes / BLOCK + 1, BLOCK, BLOCK * size, MPI_BYTE, &blocks);
    MPI_Type_commit(&blocks);
    MPI_File_set_view(file, rank * BLOCK, MPI_BYTE, blocks, "native", MPI_INFO_NULL);
    stamp(out, bytes, rank);
    for (int i = 0; i < rounds; i++) MPI_File_write_at_all(file, 0, out, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    if (thorough) MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_read_at_all(file, 0, in, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
    require(!thorough || stamped(in, bytes, rank), "a file");
    MPI_File_close(&file), MPI_Type_free(&blocks);
    return rounds;
}
