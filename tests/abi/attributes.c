/* Attributes of communicators, datatypes and windows. */
#include "../harness/check.h"

/* The values that were deleted, as the digits of a number. */
static intptr_t deleted;
static int refusal = MPI_SUCCESS;

#define CALLBACKS(Kind, Handle) \
    static int delete_from_##Kind(Handle object, int key, void *value, void *state) { \
        if (!refusal) deleted = deleted * 10 + (intptr_t)value; \
        return refusal; \
    }
CALLBACKS(Comm, MPI_Comm)
CALLBACKS(Type, MPI_Datatype)
CALLBACKS(Win, MPI_Win)

#define VALUE_OF(Kind, object, key) \
    ({ \
        void *value; \
        int found; \
        CHECK_EQUAL(MPI_##Kind##_get_attr(object, key, &value, &found), MPI_SUCCESS); \
        found ? (intptr_t)value : -1; \
    })

static int add_state(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag) {
    *(intptr_t *)copy = (intptr_t)value + (intptr_t)state;
    *flag = 1;
    return MPI_SUCCESS;
}

static void on_communicators(void) {
    MPI_Comm comm, copy;
    int added, same, dropped, freed;
    MPI_Comm_create_keyval(add_state, delete_from_Comm, &added, (void *)3);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete_from_Comm, &same, NULL);
    MPI_Keyval_create(MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &dropped, NULL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_attr(comm, same, (void *)9);
    MPI_Comm_set_attr(comm, added, (void *)1);
    MPI_Comm_set_attr(comm, same, (void *)2);
    MPI_Attr_put(comm, dropped, (void *)7);
    CHECK_EQUAL(deleted, 9);

    /* A key lives on while it is in use. */
    freed = added;
    MPI_Comm_free_keyval(&added);
    MPI_Comm_dup(comm, &copy);
    CHECK(added == MPI_KEYVAL_INVALID && VALUE_OF(Comm, copy, freed) == 4);
    CHECK(VALUE_OF(Comm, copy, same) == 2 && VALUE_OF(Comm, copy, dropped) == -1);

    void *value;
    int found;
    MPI_Attr_get(comm, dropped, &value, &found);
    CHECK(found && value == (void *)7);
    MPI_Attr_delete(comm, dropped);
    CHECK_EQUAL(VALUE_OF(Comm, comm, dropped), -1);

    refusal = MPI_ERR_OTHER;
    CHECK_EQUAL(MPI_Comm_delete_attr(comm, same), MPI_ERR_OTHER);
    CHECK_EQUAL(MPI_Comm_free(&comm), MPI_ERR_OTHER);
    refusal = MPI_SUCCESS, deleted = 0;
    MPI_Comm_free(&comm), MPI_Comm_free(&copy);
    CHECK_EQUAL(deleted, 2124);
    CHECK_FAILS(MPI_Comm_get_attr(WORLD, freed, &value, &found), MPI_ERR_KEYVAL);
    CHECK_FAILS(MPI_Type_set_attr(MPI_INT, same, NULL), MPI_ERR_KEYVAL);
    MPI_Comm_free_keyval(&same), MPI_Keyval_free(&dropped);
}

static void on_datatypes_and_windows(void) {
    MPI_Datatype copy;
    MPI_Win win;
    int key;
    double memory[4];
    deleted = 0;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, delete_from_Type, &key, NULL);
    MPI_Type_set_attr(MPI_INT, key, (void *)5);
    MPI_Type_dup(MPI_INT, &copy);
    CHECK_EQUAL(VALUE_OF(Type, copy, key), 5);
    MPI_Type_free(&copy), MPI_Type_delete_attr(MPI_INT, key), MPI_Type_free_keyval(&key);

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_from_Win, &key, NULL);
    MPI_Win_create(memory, sizeof memory, 8, MPI_INFO_NULL, WORLD, &win);
    CHECK((void *)VALUE_OF(Win, win, MPI_WIN_BASE) == memory);
    CHECK_EQUAL(*(MPI_Aint *)VALUE_OF(Win, win, MPI_WIN_SIZE), sizeof memory);
    CHECK_EQUAL(*(int *)VALUE_OF(Win, win, MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_CREATE);
    MPI_Win_set_attr(win, key, (void *)6), MPI_Win_delete_attr(win, key);
    MPI_Win_set_attr(win, key, (void *)7), MPI_Win_free_keyval(&key);
    MPI_Win_free(&win);
    CHECK_EQUAL(deleted, 5567);
}

static void predefined(void) {
    CHECK_EQUAL(*(int *)VALUE_OF(Comm, WORLD, MPI_TAG_UB), INT32_MAX);
    CHECK_EQUAL(*(int *)VALUE_OF(Comm, WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQUAL(*(int *)VALUE_OF(Comm, WORLD, MPI_HOST), MPI_PROC_NULL);
    CHECK_EQUAL(*(int *)VALUE_OF(Comm, WORLD, MPI_APPNUM), 0);
    CHECK_FAILS(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *state) {
    int finalized;
    MPI_Finalized(&finalized);
    CHECK(!finalized && MPI_Barrier(WORLD) == MPI_SUCCESS);
    return delete_from_Comm(comm, key, value, state);
}

int main(void) {
    begin(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    on_communicators();
    on_datatypes_and_windows();
    predefined();
    deleted = 0;
    for (intptr_t value = 1; value <= 3; value++) {
        int key;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
        MPI_Comm_set_attr(value == 1 ? WORLD : MPI_COMM_SELF, key, (void *)value);
    }
    MPI_Finalize();
    CHECK_EQUAL(deleted, 321);
}
