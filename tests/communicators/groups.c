/* The algebra of groups on random subsets of the world, against plain lists of world ranks. */
#include "../harness/check.h"

enum { MOST = 16 };
struct list { int length, ranks[MOST]; };

static MPI_Group world;
static uint64_t seed = 1;

static int position(const struct list *list, int wanted) {
    for (int at = 0; at < list->length; at++)
        if (list->ranks[at] == wanted) return at;
    return MPI_UNDEFINED;
}

/* Appends the members of `from` that `other` has, or those that it lacks. */
static struct list append(struct list to, const struct list *from, const struct list *other, int has) {
    for (int at = 0; at < from->length; at++)
        if ((position(other, from->ranks[at]) != MPI_UNDEFINED) == has) to.ranks[to.length++] = from->ranks[at];
    return to;
}

static struct list random_list(void) {
    struct list list = {0};
    for (int tries = draw(&seed, 2 * size); tries > 0; tries--) {
        int member = draw(&seed, size);
        if (position(&list, member) == MPI_UNDEFINED) list.ranks[list.length++] = member;
    }
    return list;
}

static void check_and_free(MPI_Group group, struct list list) {
    int number;
    MPI_Group_size(group, &number), CHECK_EQUAL(number, list.length);
    MPI_Group_rank(group, &number), CHECK_EQUAL(number, position(&list, rank));
    for (int member = 0; member < size; member++)
        MPI_Group_translate_ranks(world, 1, &member, group, &number), CHECK_EQUAL(number, position(&list, member));
    for (int at = 0; at < list.length; at++)
        MPI_Group_translate_ranks(group, 1, &at, world, &number), CHECK_EQUAL(number, list.ranks[at]);
    CHECK_EQUAL(group == MPI_GROUP_EMPTY, list.length == 0);
    MPI_Group_free(&group);
    CHECK(group == MPI_GROUP_NULL);
}

static void sets(const struct list *all) {
    const struct list none = {0}, a = random_list(), b = random_list();
    MPI_Group first, second, result;
    int likeness;
    MPI_Group_incl(world, a.length, a.ranks, &first);
    MPI_Group_incl(world, b.length, b.ranks, &second);
    MPI_Group_excl(world, a.length, a.ranks, &result), check_and_free(result, append(none, all, &a, 0));
    MPI_Group_union(first, second, &result), check_and_free(result, append(a, &b, &a, 0));
    MPI_Group_intersection(first, second, &result), check_and_free(result, append(none, &a, &b, 1));
    MPI_Group_difference(first, second, &result), check_and_free(result, append(none, &a, &b, 0));
    MPI_Group_compare(first, second, &likeness);
    int same_members = a.length == b.length && append(none, &a, &b, 1).length == a.length;
    CHECK_EQUAL(likeness, !memcmp(&a, &b, sizeof a) ? MPI_IDENT : same_members ? MPI_SIMILAR : MPI_UNEQUAL);
    check_and_free(first, a), check_and_free(second, b);
}

static void ranges(const struct list *all) {
    int first = draw(&seed, size), last = draw(&seed, size), way = first <= last ? 1 : -1;
    int range[1][3] = {{first, last, way * (1 + draw(&seed, 3))}};
    struct list list = {0};
    MPI_Group result;
    for (int member = first; way * member <= way * last; member += range[0][2]) list.ranks[list.length++] = member;
    MPI_Group_range_incl(world, 1, range, &result), check_and_free(result, list);
    MPI_Group_range_excl(world, 1, range, &result), check_and_free(result, append((struct list){0}, all, &list, 0));
}

static void bad_arguments(void) {
    MPI_Group result;
    int translated;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Group_incl(world, 1, &size, &result), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_excl(world, 2, (int[]){0, 0}, &result), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_incl(world, -1, &rank, &result), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 0, 0}}, &result), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Group_range_incl(world, 1, (int[][3]){{0, INT32_MAX, 1}}, &result), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_size(MPI_GROUP_NULL, &translated), MPI_ERR_GROUP);
    MPI_Group_translate_ranks(world, 1, (int[]){MPI_PROC_NULL}, MPI_GROUP_EMPTY, &translated);
    CHECK_EQUAL(translated, MPI_PROC_NULL);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    struct list all = {0};
    while (all.length < size) all.ranks[all.length] = all.length, all.length++;
    MPI_Comm_group(WORLD, &world);
    for (int round = 0; round < 300; round++) sets(&all), ranges(&all);
    bad_arguments();
    MPI_Group_free(&world);
    return MPI_Finalize();
}
