! `use mpi`: every kind of argument that is converted on its way to C. Its argument is the name of a scratch file.
module callbacks
  use mpi
  implicit none
  integer :: heard = 0
  integer(MPI_ADDRESS_KIND) :: deleted = 0

contains

  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine concatenate(left, right, count, datatype)
    integer :: count, datatype, left(count), right(count)
    call check(datatype == MPI_INTEGER, 'datatype of an operation')
    right = 10 * left + right
  end subroutine

  subroutine hear(comm, code)
    integer :: comm, code, error
    if (comm == MPI_COMM_SELF) call MPI_Error_class(code, heard, error)
  end subroutine

  subroutine add_state(comm, key, state, value, copy, flag, error)
    integer :: comm, key, error
    integer(MPI_ADDRESS_KIND) :: state, value, copy
    logical :: flag
    copy = value + state
    flag = .true.
    error = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, state, error)
    integer :: comm, key, error
    integer(MPI_ADDRESS_KIND) :: value, state
    deleted = value
    error = MPI_SUCCESS
  end subroutine

  subroutine query(state, status, error)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: status(MPI_STATUS_SIZE), error
    status(MPI_TAG) = int(state)
    error = MPI_SUCCESS
  end subroutine

  subroutine free_state(state, error)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: error
    deleted = state
    error = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, error)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: complete
    integer :: error
    error = MPI_SUCCESS
  end subroutine
end module

program classic
  use callbacks
  implicit none
  integer :: error, rank, provided, parent
  character(len=1024) :: self, argument

  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_get_parent(parent, error)
  call get_command_argument(0, self)
  call get_command_argument(1, argument)
  if (parent == MPI_COMM_NULL) then
    call strings()
    call indexes()
    call sentinels()
    call procedures()
    call files()
    call spawning()
  else
    call MPI_Send(argument, len(argument), MPI_CHARACTER, 0, rank, parent, error)
    call MPI_Comm_disconnect(parent, error)
  end if
  call MPI_Finalize(error)

contains

  subroutine strings()
    character(len=MPI_MAX_OBJECT_NAME) :: text
    integer :: info, length
    logical :: found
    call MPI_Comm_set_name(MPI_COMM_SELF, ' mine  ', error)
    text = repeat('x', len(text))
    call MPI_Comm_get_name(MPI_COMM_SELF, text, length, error)
    call check(text == ' mine' .and. length == 5, 'name')
    call MPI_Info_create(info, error)
    call MPI_Info_set(info, '  key ', ' value  ', error)
    length = 3
    call MPI_Info_get_string(info, 'key', length, text, found, error)
    call check(found .and. text == 'val' .and. length == 5, 'info value')
    call MPI_Info_get(info, 'absent', 10, text, found, error)
    call check(.not. found .and. text == 'val', 'absent info value')
    call MPI_Info_free(info, error)
  end subroutine

  subroutine indexes()
    integer :: requests(3), which(3), done, statuses(MPI_STATUS_SIZE, 3)
    requests = MPI_REQUEST_NULL
    call MPI_Irecv(MPI_BOTTOM, 0, MPI_INTEGER, rank, 1, MPI_COMM_WORLD, requests(2), error)
    call MPI_Irecv(MPI_BOTTOM, 0, MPI_INTEGER, rank, 2, MPI_COMM_WORLD, requests(3), error)
    call MPI_Send(MPI_BOTTOM, 0, MPI_INTEGER, rank, 1, MPI_COMM_WORLD, error)
    call MPI_Waitany(3, requests, done, MPI_STATUS_IGNORE, error)
    call check(done == 2, 'index')
    call MPI_Send(MPI_BOTTOM, 0, MPI_INTEGER, rank, 2, MPI_COMM_WORLD, error)
    call MPI_Waitsome(3, requests, done, which, statuses, error)
    call check(done == 1 .and. which(1) == 3 .and. statuses(MPI_TAG, 1) == 2, 'indexes')
    call MPI_Waitany(3, requests, done, MPI_STATUS_IGNORE, error)
    call check(done == MPI_UNDEFINED .and. all(MPI_STATUS_IGNORE == 0), 'no index')
  end subroutine

  subroutine sentinels()
    integer :: graph, ins, outs, room(100), bytes
    logical :: weighted
    call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, error)
    call MPI_Dist_graph_neighbors_count(graph, ins, outs, weighted, error)
    call check(ins == 1 .and. .not. weighted, 'unweighted')
    call MPI_Comm_free(graph, error)
    call MPI_Buffer_attach(room, 400, error)
    room = 7
    call MPI_Buffer_detach(room, bytes, error)
    call check(bytes == 400 .and. all(room == 7), 'detached buffer')
    call MPI_Sizeof([1d0], bytes, error)
    call check(bytes == 8, 'size')
  end subroutine

  subroutine procedures()
    integer(MPI_ADDRESS_KIND), parameter :: large = 2_MPI_ADDRESS_KIND**40
    integer(MPI_ADDRESS_KIND) :: value
    integer :: op, digits, handler, key, copy, request, status(MPI_STATUS_SIZE)
    logical :: found
    call MPI_Op_create(concatenate, .false., op, error)
    call MPI_Allreduce(rank + 1, digits, 1, MPI_INTEGER, op, MPI_COMM_WORLD, error)
    call check(digits == 12, 'operation')

    call MPI_Comm_create_errhandler(hear, handler, error)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, error)
    call MPI_Send(op, 1, MPI_INTEGER, 9, 0, MPI_COMM_SELF, error)
    call check(error /= MPI_SUCCESS .and. heard == MPI_ERR_RANK, 'error handler')

    call MPI_Comm_create_keyval(add_state, note_deletion, key, 5_MPI_ADDRESS_KIND, error)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, large, error)
    call MPI_Comm_dup(MPI_COMM_SELF, copy, error)
    call MPI_Comm_get_attr(copy, key, value, found, error)
    call MPI_Comm_free(copy, error)
    call check(found .and. value == large + 5 .and. deleted == value, 'attribute')

    call MPI_Grequest_start(query, free_state, cancel, 77_MPI_ADDRESS_KIND, request, error)
    call MPI_Grequest_complete(request, error)
    call MPI_Wait(request, status, error)
    call check(status(MPI_TAG) == 77 .and. deleted == 77, 'generalized request')
  end subroutine

  subroutine files()
    integer :: file, both(2)
    call MPI_File_open(MPI_COMM_WORLD, argument, MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file, error)
    call MPI_File_write_at_all(file, 4_MPI_OFFSET_KIND * rank, rank + 10, 1, MPI_INTEGER, MPI_STATUS_IGNORE, error)
    call MPI_File_sync(file, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_File_read(file, both, 2, MPI_INTEGER, MPI_STATUS_IGNORE, error)
    call MPI_File_close(file, error)
    call check(all(both == [10, 11]) .and. file == MPI_FILE_NULL, 'file')
  end subroutine

  subroutine spawning()
    character(len=8) :: arguments(2, 2)
    character(len=len(argument)) :: told
    integer :: children, child
    arguments = reshape([character(len=8) :: 'one', ' two 2', '', ''], [2, 2])
    call MPI_Comm_spawn_multiple(2, [self, self], arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
                                 MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, error)
    do child = 0, merge(1, -1, rank == 0)
      call MPI_Recv(told, len(told), MPI_CHARACTER, child, child, children, MPI_STATUS_IGNORE, error)
      call check(told == adjustl(arguments(child + 1, 1)), 'arguments of a child')
    end do
    call MPI_Comm_disconnect(children, error)
  end subroutine
end program
