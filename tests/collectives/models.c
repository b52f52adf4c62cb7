/* models SEED CASES BITS: random collectives, of up to 2^BITS pairs a rank, against what the standard says
 * they do. They run on the world, on a shuffled world, on new communicators and between two groups. */
#include "blocks.h"

static MPI_Comm comm;
/* `ranks` are those that calls address: the remote group's, if there is one. */
static int me, locals, ranks, inter, bits;
/* In an intercommunicator, whether our group is the one that has the root. */
static int first_side;

struct role {
    int argument, root, is_root, has_block;
};

static struct role any_role(void) {
    int pick = draw(&common, 1000), ours = draw(&common, 2) == first_side;
    if (!inter) return (struct role){pick % ranks, pick % ranks, pick % ranks == me, 1};
    if (!ours) return (struct role){pick % ranks, pick % ranks, 0, 1};
    return (struct role){pick % locals == me ? MPI_ROOT : MPI_PROC_NULL, pick % locals, pick % locals == me, 0};
}

static int any_in_place(void) { return draw(&common, 3) == 0 && !inter; }

/* The size of each rank's block, where all are `most` or else up to that. */
static int *sizes(int uneven, int most, int count) {
    static int pairs[MOST];
    for (int k = 0; k < count; k++) pairs[k] = uneven ? size_between(k, 0, most) : most;
    return pairs;
}

static void barrier(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    int form = draw(&common, 3);
    if (form == 0) MPI_Barrier(comm);
    if (form == 1) MPI_Ibarrier(comm, &request);
    if (form == 2) MPI_Barrier_init(comm, MPI_INFO_NULL, &request), MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == 2) MPI_Request_free(&request);
}

static void broadcast(void) {
    struct role role = any_role();
    struct blocks data = one_block(any_size(bits + 3), any_shape());
    if (role.is_root) put(&data, 0, role.root, 0);
    CALL_EVEN(Bcast, bcast, (ONE(data.base, data), role.argument), comm);
    if (role.is_root || role.has_block) take(&data, 0, role.root, 0);
    release(&data);
}

/* Arguments that matter only at the root are null elsewhere. */
static void gather_or_scatter(void) {
    struct role role = any_role();
    int gathers = draw(&common, 2), uneven = draw(&common, 2), most = any_size(bits);
    int in_place = any_in_place() && role.is_root, has_own = role.has_block && !in_place;
    struct blocks own = one_block(sizes(uneven, most, locals)[me], any_shape());
    struct blocks all = lay_out(ranks, sizes(uneven, most, ranks), uneven ? V : EVEN, any_shape());
    void *ours = in_place ? MPI_IN_PLACE : has_own ? own.base : NULL, *theirs = role.is_root ? all.base : NULL;
    if (!role.is_root) all.types[0] = MPI_DATATYPE_NULL;

    if (gathers && has_own) put(&own, 0, me, 0);
    for (int k = 0; role.is_root && k < ranks; k++)
        if (!gathers || (in_place && k == me)) put(&all, k, k, 0);
    if (gathers && uneven)
        CALL(Gatherv, gatherv, (ONE(ours, own), LIST(theirs, all), all.types[0], role.argument),
             (ONE(ours, own), LIST_C(theirs, all), all.types[0], role.argument), comm);
    else if (uneven)
        CALL(Scatterv, scatterv, (LIST(theirs, all), all.types[0], ONE(ours, own), role.argument),
             (LIST_C(theirs, all), all.types[0], ONE(ours, own), role.argument), comm);
    else if (gathers) CALL_EVEN(Gather, gather, (ONE(ours, own), ONE(theirs, all), role.argument), comm);
    else CALL_EVEN(Scatter, scatter, (ONE(theirs, all), ONE(ours, own), role.argument), comm);
    if (has_own) take(&own, 0, me, 0);
    for (int k = 0; role.is_root && k < ranks; k++) take(&all, k, k, 0);
    release(&own), release(&all);
}

static void allgather(void) {
    int uneven = draw(&common, 2), most = any_size(bits), in_place = any_in_place();
    struct blocks own = one_block(sizes(uneven, most, locals)[me], any_shape());
    struct blocks all = lay_out(ranks, sizes(uneven, most, ranks), uneven ? V : EVEN, any_shape());
    void *ours = in_place ? MPI_IN_PLACE : own.base;
    put(in_place ? &all : &own, in_place ? me : 0, me, first_side);
    if (uneven)
        CALL(Allgatherv, allgatherv, (ONE(ours, own), LIST(all.base, all), all.types[0]),
             (ONE(ours, own), LIST_C(all.base, all), all.types[0]), comm);
    else CALL_EVEN(Allgather, allgather, (ONE(ours, own), ONE(all.base, all)), comm);
    if (!in_place) take(&own, 0, me, first_side);
    for (int k = 0; k < ranks; k++) take(&all, k, k, first_side ^ inter);
    release(&own), release(&all);
}

static void alltoall(void) {
    enum style style = draw(&common, 2) ? EVEN : V + draw(&common, 2);
    int most = any_size(bits), in_place = any_in_place(), to[MOST], from[MOST];
    for (int k = 0; k < ranks; k++) {
        to[k] = style == EVEN ? most : in_place ? size_between(me + k, me * k, most) : size_between(me, k, most);
        from[k] = style == EVEN || in_place ? to[k] : size_between(k, me, most);
    }
    struct blocks out = lay_out(ranks, to, style, any_shape()), in = lay_out(ranks, from, style, any_shape());
    void *source = in_place ? MPI_IN_PLACE : out.base;
    for (int k = 0; k < ranks; k++) put(in_place ? &in : &out, k, me, k);
    if (style == EVEN) CALL_EVEN(Alltoall, alltoall, (ONE(source, out), ONE(in.base, in)), comm);
    if (style == V)
        CALL(Alltoallv, alltoallv, (LIST(source, out), out.types[0], LIST(in.base, in), in.types[0]),
             (LIST_C(source, out), out.types[0], LIST_C(in.base, in), in.types[0]), comm);
    if (style == W)
        CALL(Alltoallw, alltoallw, (LIST(source, out), out.types, LIST(in.base, in), in.types),
             (LIST_C(source, out), out.types, LIST_C(in.base, in), in.types), comm);
    for (int k = 0; k < ranks; k++) take(&in, k, k, me);
    for (int k = 0; k < ranks && !in_place; k++) take(&out, k, me, k);
    release(&out), release(&in);
}

/* A pair (a, b) is the map x -> ax + b. Composing those is associative, and not commutative. */
static MPI_Op composition;

static void model(MPI_Op op, const int left[2], int right[2]) {
    if (op == MPI_SUM) right[0] += left[0], right[1] += left[1];
    else if (op == composition) right[1] += (unsigned)right[0] * left[1], right[0] *= (unsigned)left[0];
    else if (left[0] > right[0] || (left[0] == right[0] && left[1] < right[1])) memcpy(right, left, 2 * sizeof(int));
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
    const struct shape *shape = shapes;
    while (shape->type != *type) shape++;
    for (int k = 0; k < *count; k++) {
        int *left = (int *)in + k * shape->stride, *right = (int *)inout + k * shape->stride;
        int first[] = {left[shape->offsets[0]], left[shape->offsets[1]]};
        int second[] = {right[shape->offsets[0]], right[shape->offsets[1]]};
        model(composition, first, second);
        right[shape->offsets[0]] = second[0], right[shape->offsets[1]] = second[1];
    }
}

/* Checks and wipes `count` pairs, which are those from `first` on, reduced over the ranks below `end`. */
static void take_reduced(struct blocks *result, int first, int count, MPI_Op op, int end) {
    for (int k = 0; k < count; k++) {
        int wanted[2];
        for (int from = 0; from < end; from++) {
            int operand[] = {datum(from, first_side ^ inter, first + k, 0), datum(from, first_side ^ inter, first + k, 1)};
            if (from > 0) model(op, wanted, operand);
            memcpy(wanted, operand, sizeof wanted);
        }
        for (int half = 0; half < 2; half++) {
            CHECK_EQUAL(*cell(result, 0, k, half), wanted[half]);
            *cell(result, 0, k, half) = GAP;
        }
    }
}

static void reduce(void) {
    enum { ROOTED, ALL, BLOCK, SCATTER, SCAN, EXSCAN } kind = draw(&common, 3) ? draw(&common, inter ? 4 : 6) : ALL;
    int choice = draw(&common, 4), in_place = any_in_place(), pairs = any_size(bits + 3);
    MPI_Op op = choice < 2 ? MPI_SUM : choice == 2 ? MPI_MAXLOC : composition;
    const struct shape *shape = &shapes[choice < 2 ? 0 : choice == 2 ? 1 : 1 + draw(&private, LENGTH(shapes) - 1)];
    struct role role = any_role();

    /* Both groups of an intercommunicator must cut the same total. */
    int parts = inter ? locals * ranks : ranks, shares[MOST], first = 0, share = pairs;
    if (kind == BLOCK) pairs -= pairs % parts;
    for (int k = 0, left = pairs; k < locals && (kind == BLOCK || kind == SCATTER); left -= shares[k++]) {
        shares[k] = kind == BLOCK ? pairs / locals : k == locals - 1 ? left : size_between(k, 0, left / 2);
        if (k == me) first = pairs - left, share = shares[k];
    }
    in_place &= kind != ROOTED || role.is_root;
    struct blocks in = one_block(pairs, shape), out = one_block(in_place ? pairs : share, shape);
    struct blocks cut = lay_out(kind == BLOCK || kind == SCATTER ? locals : 0, shares, EVEN, shape);
    void *source = in_place ? MPI_IN_PLACE : in.base;
    int count = in.counts[0], gets = kind == ROOTED ? role.is_root : kind != EXSCAN || me > 0;
    void *target = gets || in_place ? out.base : NULL;
    put(in_place ? &out : &in, 0, me, first_side);

    if (kind == ROOTED) CALL_EVEN(Reduce, reduce, (source, target, count, shape->type, op, role.argument), comm);
    if (kind == ALL) CALL_EVEN(Allreduce, allreduce, (source, target, count, shape->type, op), comm);
    if (kind == SCAN) CALL_EVEN(Scan, scan, (source, target, count, shape->type, op), comm);
    if (kind == EXSCAN) CALL_EVEN(Exscan, exscan, (source, target, count, shape->type, op), comm);
    if (kind == BLOCK)
        CALL_EVEN(Reduce_scatter_block, reduce_scatter_block, (source, target, cut.counts[0], shape->type, op), comm);
    if (kind == SCATTER)
        CALL(Reduce_scatter, reduce_scatter, (source, target, cut.counts, shape->type, op),
             (source, target, cut.large_counts, shape->type, op), comm);

    if (gets) take_reduced(&out, first, share, op, kind == SCAN ? me + 1 : kind == EXSCAN ? me : ranks);
    else if (in_place) take(&out, 0, me, first_side);
    for (int k = 2 * share; in_place && k < 2 * pairs; k++) *cell(&out, 0, k / 2, k % 2) = GAP;
    if (!in_place) take(&in, 0, me, first_side);
    release(&in), release(&out), release(&cut);
}

static MPI_Comm two_groups(int *side) {
    MPI_Comm half, both;
    int boundary = 1 + draw(&common, size - 1);
    *side = rank < boundary;
    MPI_Comm_split(WORLD, *side, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, *side ? boundary : 0, 0, &both);
    MPI_Comm_free(&half);
    return both;
}

int main(int argc, char **argv) {
    static void (*const cases[])(void) = {barrier,  broadcast, gather_or_scatter, gather_or_scatter, allgather,
                                          alltoall, reduce,    reduce,            reduce};
    begin(MPI_THREAD_SINGLE);
    CHECK(argc == 4 && size <= MOST);
    common = atoi(argv[1]), private = common * 1000 + rank, bits = atoi(argv[3]);
    make_shapes();
    MPI_Op_create(compose, 0, &composition);
    MPI_Comm shuffled, pair = MPI_COMM_NULL;
    int side = 0;
    MPI_Comm_split(WORLD, 0, draw(&private, 1000), &shuffled);

    /* These two get their shared memory, for blocking calls and for others. */
    for (int call = 0; call < 40; call++) {
        MPI_Request request;
        MPI_Ibarrier(call % 2 ? WORLD : shuffled, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Barrier(call % 2 ? WORLD : shuffled);
    }

    for (int left = atoi(argv[2]); left > 0; left--) {
        /* A new communicator has no shared memory yet, so it shows the algorithms made of messages. */
        int where = draw(&common, 5);
        if (size > 1 && (pair == MPI_COMM_NULL || left % 50 == 0)) {
            if (pair != MPI_COMM_NULL) MPI_Comm_free(&pair);
            pair = two_groups(&side);
        }
        inter = where == 4 && size > 1, first_side = inter && side;
        comm = inter ? pair : where == 2 ? shuffled : WORLD;
        if (where == 3) MPI_Comm_dup(WORLD, &comm);
        me = rank_in(comm), ranks = locals = size_of(comm);
        if (inter) MPI_Comm_remote_size(comm, &ranks);
        salt = draw(&common, 1 << 30);
        cases[draw(&common, LENGTH(cases))]();
        if (where == 3) MPI_Comm_free(&comm);
    }

    if (pair != MPI_COMM_NULL) MPI_Comm_free(&pair);
    MPI_Comm_free(&shuffled);
    MPI_Op_free(&composition);
    free_shapes();
    MPI_Finalize();
}
