/* matching SEED ROUNDS: random traffic, checked against the standard's rules as a plain list would apply them.
 *
 * Every rank draws the whole script, so it knows what is sent to it. Which sender a wildcard takes is up to
 * MPI. Given that, the model knows the message: the sender's earliest that fits and that no earlier receive took.
 */
#include "../harness/check.h"

enum { MESSAGES = 40, MOST_RANKS = 9, ALL = MESSAGES * MOST_RANKS, TAGS = 3, COMMS = 2 };
static const int LENGTHS[] = {1, 1, 1, 3, 12, 200, 3000, 40000};

struct message { int from, to, comm, tag, length, is_taken; };
struct receive { int comm, source, tag, *data; };

static struct message script[ALL];
static struct receive receives[ALL];
static MPI_Request receiving[ALL];
static MPI_Comm comms[COMMS];
static int messages, posted;

static int fits(const struct receive *receive, const struct message *message) {
    return message->to == rank && message->comm == receive->comm && !message->is_taken &&
           (receive->source == MPI_ANY_SOURCE || receive->source == message->from) &&
           (receive->tag == MPI_ANY_TAG || receive->tag == message->tag);
}

static void post(struct receive receive) {
    int most = LENGTHS[LENGTH(LENGTHS) - 1];
    receive.data = malloc(most * sizeof(int));
    MPI_Irecv(receive.data, most, MPI_INT, receive.source, receive.tag, comms[receive.comm], &receiving[posted]);
    receives[posted++] = receive;
}

static void post_at_random(uint64_t *seed, int how_many) {
    while (how_many--)
        post((struct receive){draw(seed, COMMS), draw(seed, 3) ? draw(seed, size) : MPI_ANY_SOURCE,
                              draw(seed, 3) ? draw(seed, TAGS) : MPI_ANY_TAG, NULL});
}

static void check_match(struct receive *receive, const MPI_Status *status) {
    CHECK(receive->source == MPI_ANY_SOURCE || receive->source == status->MPI_SOURCE);
    receive->source = status->MPI_SOURCE;
    int number = 0;
    while (number < messages && !fits(receive, &script[number])) number++;
    CHECK_EQUAL(receive->data[0], number);
    CHECK_EQUAL(status->MPI_TAG, script[number].tag);
    CHECK_EQUAL(count_of(status, MPI_INT), script[number].length);
    for (int at = 0; at < script[number].length; at++) CHECK_EQUAL(receive->data[at], number + at);
    script[number].is_taken = 1;
}

/* Goes through the receives in the order of posting. One that no message is left for must still be pending. */
static void settle(void) {
    for (int at = 0; at < posted; at++) {
        MPI_Status status;
        int has_match = 0, cancelled;
        for (int number = 0; number < messages; number++) has_match |= fits(&receives[at], &script[number]);
        if (!has_match) MPI_Cancel(&receiving[at]);
        MPI_Wait(&receiving[at], &status);
        MPI_Test_cancelled(&status, &cancelled);
        CHECK_EQUAL(cancelled, !has_match);
        if (has_match) check_match(&receives[at], &status);
        free(receives[at].data);
    }
    posted = 0;
}

static void play(uint64_t shared, uint64_t own) {
    MPI_Request sending[ALL];
    int *payloads[ALL], sent = 0;
    messages = MESSAGES * size;
    for (struct message *message = script; message < script + messages; message++) {
        message->from = draw(&shared, size), message->to = draw(&shared, size);
        message->comm = draw(&shared, COMMS), message->tag = draw(&shared, TAGS);
        message->length = LENGTHS[draw(&shared, LENGTH(LENGTHS))], message->is_taken = 0;
    }
    post_at_random(&own, draw(&own, MESSAGES / 2));
    for (int number = 0; number < messages; number++) {
        const struct message *message = &script[number];
        if (message->from != rank) continue;
        int *data = payloads[sent] = malloc(message->length * sizeof(int));
        for (int at = 0; at < message->length; at++) data[at] = number + at;
        (draw(&own, 4) ? MPI_Isend : MPI_Issend)(data, message->length, MPI_INT, message->to, message->tag,
                                                 comms[message->comm], &sending[sent++]);
        post_at_random(&own, draw(&own, 4) == 0);
    }
    if (draw(&shared, 2)) MPI_Barrier(WORLD);
    post_at_random(&own, draw(&own, MESSAGES / 2));
    settle();
    for (int number = messages - 1; number >= 0; number--)
        if (script[number].to == rank && !script[number].is_taken)
            post((struct receive){script[number].comm, script[number].from, script[number].tag, NULL});
    settle();
    MPI_Waitall(sent, sending, MPI_STATUSES_IGNORE);
    while (sent--) free(payloads[sent]);
}

int main(int, char **argv) {
    begin(MPI_THREAD_SINGLE);
    CHECK(size <= MOST_RANKS);
    comms[0] = WORLD;
    MPI_Comm_dup(WORLD, &comms[1]);
    for (uint64_t round = 0, seed = atoi(argv[1]); round < (uint64_t)atoi(argv[2]); round++)
        RUN(play(seed << 32 | round, (seed << 32 | round) * 31 + rank + 1));
    MPI_Comm_free(&comms[1]);
    return MPI_Finalize();
}
