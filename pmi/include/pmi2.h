/* PMI-2, with the binary interface of Slurm's library. Link with -lpmi2.
 *
 * Every function but PMI2_Initialized returns PMI2_SUCCESS or an error code. Text is UTF-8, and the capacity
 * of a buffer counts the final NUL. Threads take turns: a call that waits holds up the others. */
#ifndef PMI2_H_INCLUDED
#define PMI2_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

#define PMI2_MAX_KEYLEN 64
#define PMI2_MAX_VALLEN 1024
#define PMI2_MAX_ATTRVALUE 1024
#define PMI2_ID_NULL (-1)

#define PMI2_SUCCESS 0
#define PMI2_FAIL (-1)
#define PMI2_ERR_INIT 1
#define PMI2_ERR_NOMEM 2
#define PMI2_ERR_INVALID_ARG 3
#define PMI2_ERR_INVALID_KEY 4
#define PMI2_ERR_INVALID_KEY_LENGTH 5
#define PMI2_ERR_INVALID_VAL 6
#define PMI2_ERR_INVALID_VAL_LENGTH 7
#define PMI2_ERR_INVALID_LENGTH 8
#define PMI2_ERR_INVALID_NUM_ARGS 9
#define PMI2_ERR_INVALID_ARGS 10
#define PMI2_ERR_INVALID_NUM_PARSED 11
#define PMI2_ERR_INVALID_KEYVALP 12
#define PMI2_ERR_INVALID_SIZE 13
#define PMI2_ERR_OTHER 14

/* A key and its value. The other members are not read. */
typedef struct MPID_Info {
    int handle;
    int pobj_mutex;
    int ref_count;
    struct MPID_Info *next;
    char *key;
    char *value;
} MPID_Info;
#define PMI2U_Info MPID_Info

typedef struct PMI2_Connect_comm {
    int (*read)(void *buffer, int capacity, void *ctx);
    int (*write)(const void *buffer, int length, void *ctx);
    void *ctx;
    int isMaster;
} PMI2_Connect_comm_t;

/* Joins the job. Without a launcher the process is rank 0 of 1. */
int PMI2_Init(int *spawned, int *size, int *rank, int *appnum);
/* Nonzero between PMI2_Init and PMI2_Finalize. */
int PMI2_Initialized(void);
int PMI2_Finalize(void);
/* Ends the whole job, whatever the flag says, and does not return. */
int PMI2_Abort(int whole_job, const char message[]);

int PMI2_Job_GetId(char job[], int capacity);
int PMI2_Job_GetRank(int *rank);
/* The number of ranks in the job. */
int PMI2_Info_GetSize(int *size);
/* Both fail for any job but the caller's own. */
int PMI2_Job_Connect(const char job[], PMI2_Connect_comm_t *channel);
int PMI2_Job_Disconnect(const char job[]);

/* Starts one job of count programs. Each argvs[i] leaves out the program's name. The new job's space starts
 * with the preput pairs. errors has an entry for each program. */
int PMI2_Job_Spawn(int count, const char *commands[], int argcs[], const char **argvs[], const int processes[],
                   const int info_sizes[], const struct MPID_Info *infos[], int preput_size,
                   const struct MPID_Info *preput[], char job[], int job_capacity, int errors[]);

int PMI2_KVS_Put(const char key[], const char value[]);
/* Waits for all ranks. What they put before it can be read after it. */
int PMI2_KVS_Fence(void);
/* A NULL job is the caller's, and owner is only a hint. A value that does not fit is cut short, and *length
 * is then the negative of its whole length. Fails at once if the key is missing. */
int PMI2_KVS_Get(const char *job, int owner, const char key[], char value[], int capacity, int *length);

/* Swaps a value with both neighbours in a ring of all ranks. */
#define HAVE_PMIX_RING 1
int PMIX_Ring(const char value[], int *position, int *size, char left[], char right[], int capacity);

/* Node attributes are seen on the same node, with no fence. An array is written as 1,2,3. */
int PMI2_Info_PutNodeAttr(const char name[], const char value[]);
int PMI2_Info_GetNodeAttr(const char name[], char value[], int capacity, int *found, int wait);
int PMI2_Info_GetNodeAttrIntArray(const char name[], int array[], int capacity, int *length, int *found);

/* Job attributes come from the launcher: PMI_process_mapping and universeSize. */
int PMI2_Info_GetJobAttr(const char name[], char value[], int capacity, int *found);
int PMI2_Info_GetJobAttrIntArray(const char name[], int array[], int capacity, int *length, int *found);

/* The hints are not read. */
int PMI2_Nameserv_publish(const char service[], const struct MPID_Info *hints, const char port[]);
int PMI2_Nameserv_lookup(const char service[], const struct MPID_Info *hints, char port[], int capacity);
int PMI2_Nameserv_unpublish(const char service[], const struct MPID_Info *hints);

#ifdef __cplusplus
}
#endif
#endif
