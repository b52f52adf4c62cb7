! `use mpi_f08`: typed handles, optional errors, large counts and array sections.
program modern
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer :: rank, other, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  call handles()
  call sections()
  call memory()
  call MPI_Finalize()

contains

  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: what
    if (.not. condition) error stop what
  end subroutine

  subroutine handles()
    type(MPI_Comm) :: comm
    type(MPI_Status) :: status
    integer(MPI_ADDRESS_KIND) :: value
    integer(MPI_COUNT_KIND) :: count
    integer :: key, got, error, class, classic(MPI_STATUS_SIZE)
    logical :: found
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 42_MPI_ADDRESS_KIND)
    call MPI_Comm_dup(comm=MPI_COMM_WORLD, newcomm=comm)
    call MPI_Comm_get_attr(comm, key, value, found)
    call check(comm /= MPI_COMM_WORLD .and. found .and. value == 42, 'duplicate')

    call MPI_Sendrecv(rank, 1_MPI_COUNT_KIND, MPI_INTEGER, other, 3, got, 1_MPI_COUNT_KIND, MPI_INTEGER, &
                      MPI_ANY_SOURCE, MPI_ANY_TAG, comm, status)
    call MPI_Get_count(status, MPI_BYTE, count)
    call MPI_Status_f082f(status, classic)
    call check(got == other .and. status%MPI_SOURCE == other .and. classic(MPI_TAG) == 3 .and. count == 4, 'status')

    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN)
    call PMPI_Send(rank, 1, MPI_INTEGER, other, -5, comm, error)
    call MPI_Error_class(error, class)
    call check(class == MPI_ERR_TAG, 'error')
    call MPI_Comm_free(comm)
    call check(comm == MPI_COMM_NULL, 'freed')
  end subroutine

  subroutine sections()
    integer, asynchronous :: sent(4, 3), got(10)
    type(MPI_Request) :: requests(2)
    integer :: error, class
    sent = reshape([(i, i = 1, 12)], [4, 3])
    got = 0
    call MPI_Irecv(got(10:1:-2), 5, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Isend(sent(2:3, :), 5, MPI_INTEGER, other, 0, MPI_COMM_WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call MPI_F_sync_reg(got)
    call check(all(got == [0, 10, 0, 7, 0, 6, 0, 3, 0, 2]), 'nonblocking sections')

    call MPI_Allreduce(MPI_IN_PLACE, sent(1, :), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call check(all(sent(1, :) == [2, 10, 18]) .and. all(sent(2, :) == [2, 6, 10]), 'blocking section')

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    call MPI_Iallreduce(MPI_IN_PLACE, sent(1, :), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1), error)
    call MPI_Error_class(error, class)
    call check(class == MPI_ERR_BUFFER, 'a section that cannot be described')
  end subroutine

  subroutine memory()
    type(c_ptr) :: base
    type(MPI_Win) :: win
    integer, pointer :: cells(:)
    call MPI_Win_allocate(8_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, base, win)
    call c_f_pointer(base, cells, [2])
    cells = -1
    call MPI_Win_fence(0, win)
    call MPI_Put(rank, 1, MPI_INTEGER, other, MPI_Aint_add(0_MPI_ADDRESS_KIND, 1_MPI_ADDRESS_KIND), 1, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call check(all(cells == [-1, other]), 'window')
    call MPI_Win_free(win)
  end subroutine
end program
