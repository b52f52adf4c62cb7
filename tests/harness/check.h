/* What the MPI test programs share. A failed check names its line and ends the job. */
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(got, wanted) check_equal(got, wanted, #got, __FILE__, __LINE__)
/* The call must return an error of this class, so its handler has to be MPI_ERRORS_RETURN. */
#define CHECK_FAILS(call, class) check_equal(class_of(call), class, "the class of " #call, __FILE__, __LINE__)

/* Our place in the world, and our neighbours on a ring through it. */
static int rank, size, next, previous;

static inline void check_equal(long long got, long long wanted, const char *what, const char *file, int line) {
    if (got == wanted) return;
    fprintf(stderr, "%s:%d: rank %d: %s is %lld, not %lld\n", file, line, rank, what, got, wanted);
    exit(1);
}

static inline int class_of(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype datatype) {
    int count;
    MPI_Get_count(status, datatype, &count);
    return count;
}

static inline int rank_in(MPI_Comm comm) {
    int ours;
    MPI_Comm_rank(comm, &ours);
    return ours;
}

static inline int size_of(MPI_Comm comm) {
    int members;
    MPI_Comm_size(comm, &members);
    return members;
}

/* A number below `bound`. The same seed gives the same sequence everywhere. */
static inline int draw(uint64_t *seed, int bound) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (int)((*seed >> 33) % bound);
}

static inline void begin(int thread_level) {
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    CHECK(provided >= thread_level);
    rank = rank_in(WORLD), size = size_of(WORLD);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
}

/* Keeps one case's messages away from the wildcards of the case before. */
#define RUN(call) (call, MPI_Barrier(WORLD))
