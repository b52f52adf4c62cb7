/* PMI-1, with the group barrier of PMI 1.2. Link with -lpmi.
 *
 * Every function returns PMI_SUCCESS or an error code. Text is UTF-8, and a length that goes with a buffer
 * counts the final NUL. Threads take turns: a call that waits holds up the others. */
#ifndef PMI_H_INCLUDED
#define PMI_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

#define PMI_VERSION 1
#define PMI_SUBVERSION 2

#define PMI_SUCCESS 0
#define PMI_FAIL (-1)
#define PMI_ERR_INIT 1
#define PMI_ERR_NOMEM 2
#define PMI_ERR_INVALID_ARG 3
#define PMI_ERR_INVALID_KEY 4
#define PMI_ERR_INVALID_KEY_LENGTH 5
#define PMI_ERR_INVALID_VAL 6
#define PMI_ERR_INVALID_VAL_LENGTH 7
#define PMI_ERR_INVALID_LENGTH 8
#define PMI_ERR_INVALID_NUM_ARGS 9
#define PMI_ERR_INVALID_ARGS 10
#define PMI_ERR_INVALID_NUM_PARSED 11
#define PMI_ERR_INVALID_KEYVALP 12
#define PMI_ERR_INVALID_SIZE 13

typedef int PMI_BOOL;
#define PMI_TRUE 1
#define PMI_FALSE 0

/* Joins the job. Without a launcher the process is rank 0 of 1. */
int PMI_Init(int *spawned);
int PMI_Initialized(PMI_BOOL *initialized);
int PMI_Finalize(void);
/* Ends the whole job with this exit status, and does not return. */
int PMI_Abort(int status, const char message[]);

int PMI_Get_rank(int *rank);
int PMI_Get_size(int *size);
/* The index of the caller's section of the command line. */
int PMI_Get_appnum(int *appnum);
/* -1 if the launcher sets none. */
int PMI_Get_universe_size(int *size);
/* The ranks on the caller's node, ascending. */
int PMI_Get_clique_size(int *size);
int PMI_Get_clique_ranks(int ranks[], int length);

/* Waits for all ranks. What they put before it can be read after it. */
int PMI_Barrier(void);
/* The same among some ranks. The tag, which may be NULL, tells apart barriers of one group. */
#define PMI_GROUP_WORLD ((int *)0)
#define PMI_GROUP_SELF ((int *)1)
#define PMI_GROUP_NODE ((int *)2)
int PMI_Barrier_group(const int *ranks, int count, const char *tag);

/* The name of the job's key-value space. A job has just this one. */
int PMI_KVS_Get_my_name(char space[], int length);
int PMI_KVS_Get_name_length_max(int *length);
int PMI_KVS_Get_key_length_max(int *length);
int PMI_KVS_Get_value_length_max(int *length);
/* Older names of PMI_KVS_Get_my_name and PMI_KVS_Get_name_length_max. */
int PMI_Get_id(char id[], int length);
int PMI_Get_kvs_domain_id(char id[], int length);
int PMI_Get_id_length_max(int *length);

/* A value holds no line feed, and under other launchers than Obelia's no space. */
int PMI_KVS_Put(const char space[], const char key[], const char value[]);
int PMI_KVS_Commit(const char space[]);
/* Fails at once if the key is missing. */
int PMI_KVS_Get(const char space[], const char key[], char value[], int length);

#define PMI_MAX_PORT_NAME 1024
int PMI_Publish_name(const char service[], const char port[]);
int PMI_Unpublish_name(const char service[]);
/* port has room for PMI_MAX_PORT_NAME bytes. */
int PMI_Lookup_name(const char service[], char port[]);

typedef struct PMI_keyval_t {
    const char *key;
    const char *val;
} PMI_keyval_t;

/* Starts one job of count programs. Each argvs[i] ends in NULL and leaves out the program's name. The new
 * job's space starts with the preput pairs. errors has an entry for each program. */
int PMI_Spawn_multiple(int count, const char *commands[], const char **argvs[], const int processes[],
                       const int info_sizes[], const PMI_keyval_t *infos[], int preput_size,
                       const PMI_keyval_t preput[], int errors[]);

#ifdef __cplusplus
}
#endif
#endif
