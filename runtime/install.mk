# The MPI libraries, with their headers, compiler wrappers and pkg-config files.
# The one with MPICH's ABI is always built. `EXTRA_BINDINGS=` leaves the others out, for a quicker build.

EXTRA_BINDINGS ?= standard-abi fortran
# Only gfortran can read the modules that it compiles.
GFORTRAN ?= gfortran

PACKAGES += obelia-table obelia-bindings $(addprefix obelia-,$(EXTRA_BINDINGS))
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
TABLE = "$(BUILD)/obelia-table"

# $(call install-library,built name,soname,other names)
install-library = install -D "$(BUILD)/$1" "$(ROOT)/lib/$2" $(foreach name,$3,&& ln -sf $2 "$(ROOT)/lib/$(name)")
# $(call install-wrapper,name,other names)
install-wrapper = sed 's|@VERSION@|$(VERSION)|' runtime/bindings/install/mpicc | install -D /dev/stdin "$(ROOT)/bin/$1" \
    $(foreach name,$2,&& ln -sf $1 "$(ROOT)/bin/$(name)")
# $(call install-pc,name,include folder,libraries,other names)
install-pc = sed 's|@VERSION@|$(VERSION)|; s|@INCLUDE@|$2|; s|@LIBRARIES@|$3|' runtime/bindings/install/mpi.pc.in \
    | install -D -m 644 /dev/stdin "$(ROOT)/lib/pkgconfig/$1.pc" \
    $(foreach name,$4,&& ln -sf $1.pc "$(ROOT)/lib/pkgconfig/$(name).pc")

install:: build
	$(call install-library,libmpi.so,libmpi.so.12,libmpi.so libmpich.so.12)
	$(TABLE) mpi.h > "$(BUILD)/mpi.h"
	install -D -m 644 -t "$(ROOT)/include" "$(BUILD)/mpi.h"
	$(call install-wrapper,mpicc)
	$(call install-wrapper,mpicxx,mpic++)
	$(call install-pc,obelia,include,-lmpi,mpi mpi-c mpi-cxx)

ifneq ($(filter standard-abi,$(EXTRA_BINDINGS)),)
install:: build
	$(call install-library,libmpi_abi.so,libmpi_abi.so.1,libmpi_abi.so)
	$(TABLE) mpi_abi.h > "$(BUILD)/mpi_abi.h"
	install -D -m 644 "$(BUILD)/mpi_abi.h" "$(ROOT)/include/mpi_abi/mpi.h"
	$(call install-wrapper,mpicc_abi)
	$(call install-wrapper,mpicxx_abi)
	$(call install-pc,mpi_abi,include/mpi_abi,-lmpi_abi)
endif

ifneq ($(filter fortran,$(EXTRA_BINDINGS)),)
FORTRAN = $(BUILD)/fortran
install:: build
	mkdir -p "$(FORTRAN)"
	set -e; for file in mpif.h modules.f90 aliases.ld; do $(TABLE) $$file > "$(FORTRAN)/$$file"; done
	cd "$(FORTRAN)" && $(GFORTRAN) -O2 -fPIC -ffree-line-length-none -c modules.f90
	$(CC) -shared -o "$(FORTRAN)/libmpifort.so" "$(FORTRAN)/modules.o" "$(FORTRAN)/aliases.ld" runtime/fortran/link.ld \
	    -Wl,--whole-archive "$(BUILD)/libobelia_fortran.a" -Wl,--no-whole-archive "$(BUILD)/libmpi.so" \
	    -Wl,-soname,libmpifort.so.12,-rpath,'$$ORIGIN',--enable-new-dtags,--gc-sections,--strip-debug,--no-undefined
	$(call install-library,fortran/libmpifort.so,libmpifort.so.12,libmpifort.so libmpichfort.so.12)
	install -D -m 644 -t "$(ROOT)/include" "$(FORTRAN)/mpif.h" "$(FORTRAN)"/*.mod
	$(call install-wrapper,mpifort,mpif90 mpif77)
	$(call install-pc,mpi-fort,include,-lmpifort -lmpi)
endif
