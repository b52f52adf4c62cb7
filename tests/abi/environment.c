/* Starting and ending, info objects, and what a process can ask about its surroundings. */
#include "../harness/check.h"
#include <unistd.h>

static int flag_of(int (*question)(int *)) {
    int flag;
    question(&flag);
    return flag;
}

static const char *value_of(MPI_Info info, const char *key) {
    static char value[MPI_MAX_INFO_VAL + 1];
    int room = sizeof value, found;
    MPI_Info_get_string(info, key, &room, value, &found);
    return found ? value : "(unset)";
}

static void infos(void) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY + 1];
    int keys, length, found;
    MPI_Info_create(&info);
    MPI_Info_set(info, "second", "old");
    MPI_Info_set(info, "first", "abcdef");
    MPI_Info_set(info, "second", "new");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "second");
    CHECK(!strcmp(value_of(info, "second"), "(unset)") && !strcmp(value_of(copy, "second"), "new"));
    MPI_Info_get_nkeys(copy, &keys);
    CHECK_EQUAL(keys, 2);
    MPI_Info_get_nthkey(copy, 1, text);
    CHECK(!strcmp(text, "first"));

    MPI_Info_get_valuelen(info, "first", &length, &found);
    CHECK(found && length == 6);
    MPI_Info_get(info, "first", 3, text, &found);
    CHECK(found && !strcmp(text, "abc"));
    length = 3;
    MPI_Info_get_string(info, "first", &length, text, &found);
    CHECK(found && length == 7 && !strcmp(text, "ab"));
    length = 0;
    MPI_Info_get_string(info, "first", &length, NULL, &found);
    CHECK(found && length == 7);

    MPI_Info_free(&info), MPI_Info_free(&copy);
    CHECK(info == MPI_INFO_NULL);
}

static void bad_infos(void) {
    MPI_Info info, environment = MPI_INFO_ENV;
    char key[MPI_MAX_INFO_KEY + 2] = "", value[MPI_MAX_INFO_VAL + 2] = "";
    memset(key, 'k', sizeof key - 1), memset(value, 'v', sizeof value - 1);
    MPI_Info_create(&info);
    CHECK_FAILS(MPI_Info_set(info, key, "v"), MPI_ERR_INFO_KEY);
    CHECK_FAILS(MPI_Info_set(info, "", "v"), MPI_ERR_INFO_KEY);
    CHECK_FAILS(MPI_Info_set(info, "k", value), MPI_ERR_INFO_VALUE);
    CHECK_FAILS(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
    CHECK_FAILS(MPI_Info_get_nthkey(info, 0, key), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Info_free(&environment), MPI_ERR_INFO);
    MPI_Info_free(&info);
}

static void surroundings(char **argv) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING], host[256], *words[] = {"solver", "-a", "b"};
    int length, major, minor, keys;
    MPI_Info info;
    MPI_Get_library_version(text, &length);
    CHECK(!strncmp(text, "Obelia ", 7) && length == (int)strlen(text));
    MPI_Get_version(&major, &minor);
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
    MPI_Get_processor_name(text, &length);
    gethostname(host, sizeof host);
    CHECK(!strcmp(text, host) && length == (int)strlen(host));

    CHECK(!strcmp(value_of(MPI_INFO_ENV, "command"), argv[0]));
    CHECK_EQUAL(atoi(value_of(MPI_INFO_ENV, "maxprocs")), size);
    CHECK(!strcmp(value_of(MPI_INFO_ENV, "thread_level"), "MPI_THREAD_FUNNELED"));
    MPI_Info_create_env(3, words, &info);
    CHECK(!strcmp(value_of(info, "argv"), "-a b"));
    MPI_Info_free(&info);
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_nkeys(info, &keys);
    CHECK(keys > 0);
    MPI_Info_free(&info);

    double before = MPI_Wtime();
    usleep(2000);
    CHECK(MPI_Wtime() - before >= 0.002 && MPI_Wtick() > 0 && MPI_Wtick() <= 0.01);
    CHECK_EQUAL(MPI_Pcontrol(1, "anything"), MPI_SUCCESS);
}

static void abi(void) {
    MPI_Info info;
    int major, minor, truth = 7, falsehood = 7, is_set;
    MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
#else
    CHECK(major == -1 && minor == -1);
#endif
    MPI_Abi_get_info(&info);
    CHECK_EQUAL(atoi(value_of(info, "mpi_count_size")), sizeof(MPI_Count));
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
    CHECK_EQUAL(MPI_Abi_set_fortran_info(info), MPI_SUCCESS);
    MPI_Info_set(info, "mpi_integer_size", "8");
    CHECK_FAILS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_booleans(sizeof truth, &truth, &falsehood, &is_set);
    CHECK(is_set && truth == 1 && falsehood == 0);
    CHECK_EQUAL(MPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsehood), MPI_SUCCESS);
    CHECK_FAILS(MPI_Abi_set_fortran_booleans(sizeof truth, &falsehood, &truth), MPI_ERR_ABI);
}

int main(int argc, char **argv) {
    CHECK(argc == 1 && !flag_of(MPI_Initialized) && !flag_of(MPI_Finalized));
    infos();
    begin(MPI_THREAD_FUNNELED);
    CHECK(flag_of(MPI_Initialized) && !flag_of(MPI_Finalized) && flag_of(MPI_Is_thread_main));
    CHECK_EQUAL(flag_of(MPI_Query_thread), MPI_THREAD_FUNNELED);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    bad_infos();
    surroundings(argv);
    abi();
    MPI_Finalize();
    CHECK(flag_of(MPI_Initialized) && flag_of(MPI_Finalized));
    infos();
}
