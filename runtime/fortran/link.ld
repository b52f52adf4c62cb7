/* How libmpifort.so.12 is linked, beside the generated aliases of its entry points. */

/* The predefined callbacks do the same for every kind of object, and in both styles. */
mpi_comm_dup_fn_ = obelia_copy_attribute;
mpi_type_dup_fn_ = obelia_copy_attribute;
mpi_win_dup_fn_ = obelia_copy_attribute;
mpi_comm_null_copy_fn_ = mpi_null_copy_fn_;
mpi_type_null_copy_fn_ = mpi_null_copy_fn_;
mpi_win_null_copy_fn_ = mpi_null_copy_fn_;
mpi_comm_null_delete_fn_ = mpi_null_delete_fn_;
mpi_type_null_delete_fn_ = mpi_null_delete_fn_;
mpi_win_null_delete_fn_ = mpi_null_delete_fn_;
mpi_conversion_fn_null_c_ = mpi_conversion_fn_null_;

/* The same, as programs that were compiled with MPICH's mpi_f08 name them. */
__mpi_f08_callbacks_MOD_mpi_comm_dup_fn = obelia_copy_attribute;
__mpi_f08_callbacks_MOD_mpi_type_dup_fn = obelia_copy_attribute;
__mpi_f08_callbacks_MOD_mpi_win_dup_fn = obelia_copy_attribute;
__mpi_f08_callbacks_MOD_mpi_comm_null_copy_fn = mpi_null_copy_fn_;
__mpi_f08_callbacks_MOD_mpi_type_null_copy_fn = mpi_null_copy_fn_;
__mpi_f08_callbacks_MOD_mpi_win_null_copy_fn = mpi_null_copy_fn_;
__mpi_f08_callbacks_MOD_mpi_comm_null_delete_fn = mpi_null_delete_fn_;
__mpi_f08_callbacks_MOD_mpi_type_null_delete_fn = mpi_null_delete_fn_;
__mpi_f08_callbacks_MOD_mpi_win_null_delete_fn = mpi_null_delete_fn_;
__mpi_f08_callbacks_MOD_mpi_conversion_fn_null = mpi_conversion_fn_null_;
__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c = mpi_conversion_fn_null_;

/* The forms that give a C pointer rather than an integer, which is the same to us. */
mpi_alloc_mem_cptr_ = pmpi_alloc_mem_;
pmpi_alloc_mem_cptr_ = pmpi_alloc_mem_;
mpi_win_allocate_cptr_ = pmpi_win_allocate_;
pmpi_win_allocate_cptr_ = pmpi_win_allocate_;
mpi_win_allocate_shared_cptr_ = pmpi_win_allocate_shared_;
pmpi_win_allocate_shared_cptr_ = pmpi_win_allocate_shared_;
mpi_win_shared_query_cptr_ = pmpi_win_shared_query_;
pmpi_win_shared_query_cptr_ = pmpi_win_shared_query_;

VERSION {
    { global: mpi*; pmpi*; MPIR_F08_*; __mpi_*; local: *; };
}
