/* The tool interface. It expects OBELIA_TRANSPORTS=shm,tcp. */
#include "../harness/check.h"

static void settings(void) {
    MPI_T_cvar_handle handle;
    MPI_Datatype type;
    char name[8], value[64];
    int count, index, room = sizeof name, description = 0;
    MPI_T_cvar_get_num(&count);
    CHECK(!MPI_T_cvar_get_index("OBELIA_TRANSPORTS", &index) && index < count);
    CHECK(!MPI_T_cvar_get_info(index, name, &room, NULL, &type, NULL, NULL, &description, NULL, NULL));
    CHECK(!strcmp(name, "OBELIA_") && description > 1 && type == MPI_CHAR);
    CHECK_EQUAL(MPI_T_cvar_handle_alloc(count, NULL, &handle, &room), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_cvar_get_index("OBELIA_NOTHING", &count), MPI_T_ERR_INVALID_NAME);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    CHECK(count == 8 && !MPI_T_cvar_read(handle, value) && !strcmp(value, "shm,tcp"));
    CHECK_EQUAL(MPI_T_cvar_write(handle, "tcp"), MPI_T_ERR_CVAR_SET_NEVER);
    MPI_T_cvar_handle_free(&handle);
    CHECK_EQUAL(MPI_T_cvar_read(handle, value), MPI_T_ERR_INVALID_HANDLE);
}

static void counters(void) {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    MPI_Comm comm;
    unsigned long before, after;
    int count, index, class, continuous;
    MPI_T_pvar_get_num(&count);
    CHECK(!MPI_T_pvar_get_index("communicators", MPI_T_PVAR_CLASS_LEVEL, &index) && index < count);
    MPI_T_pvar_get_info(index, NULL, NULL, NULL, &class, NULL, NULL, NULL, NULL, NULL, NULL, &continuous, NULL);
    CHECK(class == MPI_T_PVAR_CLASS_LEVEL && continuous);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    MPI_T_pvar_read(session, handle, &before);
    MPI_Comm_dup(WORLD, &comm);
    MPI_T_pvar_read(session, handle, &after);
    MPI_Comm_free(&comm);
    CHECK(count == 1 && before == 0 && after == 1);
    CHECK_EQUAL(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_pvar_stop(session, handle), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQUAL(MPI_T_pvar_reset(session, handle), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQUAL(MPI_T_pvar_write(session, handle, &after), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQUAL(MPI_T_pvar_readreset(session, handle, &after), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK(!MPI_T_pvar_handle_free(session, &handle) && !MPI_T_pvar_session_free(&session));
    CHECK_EQUAL(MPI_T_pvar_read(session, handle, &after), MPI_T_ERR_INVALID_SESSION);
}

static void categories(void) {
    int count, stamp, index, cvars, pvars, events, indexes[3] = {-1, -1, -1};
    CHECK(!MPI_T_category_changed(&stamp) && !MPI_T_category_get_num(&count));
    CHECK(!MPI_T_category_get_index("settings", &index) && index < count);
    MPI_T_category_get_info(index, NULL, NULL, NULL, NULL, &cvars, &pvars, NULL);
    MPI_T_cvar_get_num(&count);
    MPI_T_category_get_num_events(index, &events);
    CHECK(cvars == count && pvars == 0 && events == 0);
    CHECK(!MPI_T_category_get_pvars(index, 3, indexes) && !MPI_T_category_get_events(index, 3, indexes));
    CHECK(!MPI_T_category_get_categories(index, 3, indexes) && indexes[0] == -1);
    CHECK(!MPI_T_category_get_cvars(index, 2, indexes) && indexes[1] == 1 && indexes[2] == -1);
}

static void no_events(void) {
    const MPI_T_cb_safety any = MPI_T_CB_REQUIRE_NONE;
    int count;
    CHECK(!MPI_T_event_get_num(&count) && count == 0 && !MPI_T_source_get_num(&count) && count == 0);
    CHECK_EQUAL(MPI_T_event_get_index("any", &count), MPI_T_ERR_INVALID_NAME);
    const int by_index[] = {
        MPI_T_event_get_info(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), MPI_T_event_handle_alloc(0, 0, MPI_INFO_NULL, 0),
        MPI_T_source_get_info(0, 0, 0, 0, 0, 0, 0, 0, 0), MPI_T_source_get_timestamp(0, 0),
    };
    const int by_handle[] = {
        MPI_T_enum_get_info(0, 0, 0, 0), MPI_T_enum_get_item(0, 0, 0, 0, 0), MPI_T_event_handle_get_info(0, 0),
        MPI_T_event_handle_set_info(0, MPI_INFO_NULL), MPI_T_event_handle_free(0, 0, 0),
        MPI_T_event_register_callback(0, any, MPI_INFO_NULL, 0, 0), MPI_T_event_callback_get_info(0, any, 0),
        MPI_T_event_callback_set_info(0, any, MPI_INFO_NULL), MPI_T_event_set_dropped_handler(0, 0),
        MPI_T_event_read(0, 0, 0), MPI_T_event_copy(0, 0), MPI_T_event_get_timestamp(0, 0),
        MPI_T_event_get_source(0, 0),
    };
    for (int i = 0; i < LENGTH(by_index); i++) CHECK_EQUAL(by_index[i], MPI_T_ERR_INVALID_INDEX);
    for (int i = 0; i < LENGTH(by_handle); i++) CHECK_EQUAL(by_handle[i], MPI_T_ERR_INVALID_HANDLE);
}

int main(void) {
    int count, provided;
    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    CHECK(!MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided) && provided == MPI_THREAD_MULTIPLE);
    settings();
    begin(MPI_THREAD_SINGLE);
    counters();
    MPI_Finalize();
    categories();
    no_events();
    CHECK_EQUAL(MPI_T_finalize(), MPI_SUCCESS);
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}
