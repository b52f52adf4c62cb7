! The modules mpi and mpi_f08, and the few procedures that are written in Fortran. The inner modules and their
! contents have the names that MPICH's have, since compiled programs refer to them.

module mpi_f08_types
  use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64, real128
  implicit none
  private :: int8, int16, int32, int64, real32, real64, real128

  type, bind(C) :: MPI_Status
    integer(int32) :: obelia_private(2), MPI_SOURCE, MPI_TAG, MPI_ERROR
  end type

@FOR @HANDLES
  type, bind(C) :: MPI_@
    integer(int32) :: MPI_VAL
  end type
  interface operator(==)
    module procedure MPI_@_eq
  end interface
  interface operator(/=)
    module procedure MPI_@_neq
  end interface

@END
  interface MPI_Sizeof
    module procedure MPI_Sizeof_character, MPI_Sizeof_logical
@FOR 8 16 32 64
    module procedure MPI_Sizeof_xint@
@END
@FOR 32 64 128
    module procedure MPI_Sizeof_xreal@, MPI_Sizeof_xcomplex@
@END
  end interface

contains

@FOR @HANDLES
  elemental logical function MPI_@_eq(left, right)
    type(MPI_@), intent(in) :: left, right
    MPI_@_eq = left%MPI_VAL == right%MPI_VAL
  end function

  elemental logical function MPI_@_neq(left, right)
    type(MPI_@), intent(in) :: left, right
    MPI_@_neq = left%MPI_VAL /= right%MPI_VAL
  end function

@END
  subroutine give_size(bits, size, ierror)
    integer, intent(in) :: bits
    integer, intent(out) :: size
    integer, optional, intent(out) :: ierror
    size = bits / 8
    if (present(ierror)) ierror = 0
  end subroutine

@FOR character logical
  subroutine MPI_Sizeof_@(x, size, ierror)
    @, intent(in) :: x(..)
    integer, intent(out) :: size
    integer, optional, intent(out) :: ierror
    call give_size(storage_size(x), size, ierror)
  end subroutine

@END
@FOR 8 16 32 64
  subroutine MPI_Sizeof_xint@(x, size, ierror)
    integer(int@), intent(in) :: x(..)
    integer, intent(out) :: size
    integer, optional, intent(out) :: ierror
    call give_size(storage_size(x), size, ierror)
  end subroutine

@END
@FOR 32 64 128
  subroutine MPI_Sizeof_xreal@(x, size, ierror)
    real(real@), intent(in) :: x(..)
    integer, intent(out) :: size
    integer, optional, intent(out) :: ierror
    call give_size(storage_size(x), size, ierror)
  end subroutine

  subroutine MPI_Sizeof_xcomplex@(x, size, ierror)
    complex(real@), intent(in) :: x(..)
    integer, intent(out) :: size
    integer, optional, intent(out) :: ierror
    call give_size(storage_size(x), size, ierror)
  end subroutine

@END
end module

module mpi_f08_compile_constants
  use mpi_f08_types
  implicit none
  private :: give_size
@MODERN_CONSTANTS
end module

! The library knows these by their addresses.
module mpi_f08_link_constants
  use, intrinsic :: iso_c_binding, only: c_int
  use mpi_f08_types, only: MPI_Status
  implicit none
  private :: c_int
  integer(c_int), bind(C, name="MPIR_F08_MPI_BOTTOM") :: MPI_BOTTOM
  integer(c_int), bind(C, name="MPIR_F08_MPI_IN_PLACE") :: MPI_IN_PLACE
  type(MPI_Status), bind(C, name="MPIR_F08_MPI_STATUS_IGNORE_OBJ") :: MPI_STATUS_IGNORE
  type(MPI_Status), bind(C, name="MPIR_F08_MPI_STATUSES_IGNORE_OBJ") :: MPI_STATUSES_IGNORE(1)
  integer :: MPI_BUFFER_AUTOMATIC, MPI_ERRCODES_IGNORE(1), MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
  character :: MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)
end module

module mpi_f08_callbacks
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_f08_compile_constants
  implicit none

  abstract interface
    subroutine MPI_User_function(invec, inoutvec, len, datatype)
      import
      type(c_ptr), value :: invec, inoutvec
      integer :: len
      type(MPI_Datatype) :: datatype
    end subroutine

    subroutine MPI_User_function_c(invec, inoutvec, len, datatype)
      import
      type(c_ptr), value :: invec, inoutvec
      integer(MPI_COUNT_KIND) :: len
      type(MPI_Datatype) :: datatype
    end subroutine

@FOR Comm Win File Session
    subroutine MPI_@_errhandler_function(object, error_code)
      import
      type(MPI_@) :: object
      integer :: error_code
    end subroutine

@END
    subroutine MPI_Grequest_query_function(extra_state, status, ierror)
      import
      integer(MPI_ADDRESS_KIND) :: extra_state
      type(MPI_Status) :: status
      integer :: ierror
    end subroutine

    subroutine MPI_Grequest_free_function(extra_state, ierror)
      import
      integer(MPI_ADDRESS_KIND) :: extra_state
      integer :: ierror
    end subroutine

    subroutine MPI_Grequest_cancel_function(extra_state, complete, ierror)
      import
      integer(MPI_ADDRESS_KIND) :: extra_state
      logical :: complete
      integer :: ierror
    end subroutine

    subroutine MPI_Datarep_extent_function(datatype, extent, extra_state, ierror)
      import
      type(MPI_Datatype) :: datatype
      integer(MPI_ADDRESS_KIND) :: extent, extra_state
      integer :: ierror
    end subroutine

    subroutine MPI_Datarep_conversion_function(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer :: count, ierror
      integer(MPI_OFFSET_KIND) :: position
      integer(MPI_ADDRESS_KIND) :: extra_state
    end subroutine

    subroutine MPI_Datarep_conversion_function_c(userbuf, datatype, count, filebuf, position, extra_state, ierror)
      import
      type(c_ptr), value :: userbuf, filebuf
      type(MPI_Datatype) :: datatype
      integer(MPI_COUNT_KIND) :: count
      integer(MPI_OFFSET_KIND) :: position
      integer(MPI_ADDRESS_KIND) :: extra_state
      integer :: ierror
    end subroutine

@FOR Comm Type Win
    subroutine MPI_@_copy_attr_function(old, keyval, extra_state, attribute_val_in, attribute_val_out, flag, ierror)
      import
      type(MPI_@) :: old
      integer :: keyval, ierror
      integer(MPI_ADDRESS_KIND) :: extra_state, attribute_val_in, attribute_val_out
      logical :: flag
    end subroutine

    subroutine MPI_@_delete_attr_function(object, keyval, attribute_val, extra_state, ierror)
      import
      type(MPI_@) :: object
      integer :: keyval, ierror
      integer(MPI_ADDRESS_KIND) :: attribute_val, extra_state
    end subroutine

@END
  end interface

@FOR COMM TYPE WIN
  procedure(MPI_@_copy_attr_function) :: MPI_@_DUP_FN, MPI_@_NULL_COPY_FN
  procedure(MPI_@_delete_attr_function) :: MPI_@_NULL_DELETE_FN
@END
  procedure(MPI_Datarep_conversion_function) :: MPI_CONVERSION_FN_NULL
  procedure(MPI_Datarep_conversion_function_c) :: MPI_CONVERSION_FN_NULL_C
end module

module mpi_f08
  use mpi_f08_callbacks
  use mpi_f08_link_constants
  implicit none
@MODERN_INTERFACES
end module

module mpi
  use mpi_f08_types
  implicit none
  private :: give_size
@CLASSIC_CONSTANTS
@SENTINELS
@CLASSIC_INTERFACES
end module
