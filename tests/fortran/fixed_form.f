! mpif.h in fixed form, with the functions that only old programs use.
      program fixed_form
      implicit none
      include 'mpif.h'
      integer error, rank, ranks, total, key, value, copy
      integer types(2), lengths(2), places(2), pair, extent, first
      integer status(MPI_STATUS_SIZE), sent(4), got(4)
      logical found

      call MPI_Init(error)
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
      call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
      total = rank + 1
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, error)
      if (total /= ranks * (ranks + 1) / 2) error stop 'in place'
      if (MPI_Wtime() <= 0 .or. MPI_Wtick() <= 0) error stop 'time'

      call MPI_Attr_get(MPI_COMM_WORLD, MPI_TAG_UB, value, found, error)
      if (.not. found .or. value /= huge(0)) error stop 'tag bound'
      call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &                       error)
      call MPI_Attr_put(MPI_COMM_WORLD, key, -7, error)
      call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
      call MPI_Attr_get(copy, key, value, found, error)
      if (.not. found .or. value /= -7) error stop 'attribute'
      call MPI_Comm_free(copy, error)

      sent = (/ 1, 2, 3, 4 /)
      got = 0
      call MPI_Address(sent(1), first, error)
      call MPI_Address(sent(4), places(2), error)
      places = (/ 0, places(2) - first /)
      lengths = 1
      types = MPI_INTEGER
      call MPI_Type_struct(2, lengths, places, types, pair, error)
      call MPI_Type_commit(pair, error)
      call MPI_Type_extent(pair, extent, error)
      call MPI_Sendrecv(sent, 1, pair, rank, 5, got, 4, MPI_INTEGER,
     &                  rank, 5, MPI_COMM_WORLD, status, error)
      if (extent /= 16 .or. got(2) /= 4) error stop 'structure'
      if (status(MPI_TAG) /= 5) error stop 'status'
      call MPI_Type_free(pair, error)
      call MPI_Finalize(error)
      end
