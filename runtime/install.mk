# The MPI libraries, with their headers, compiler wrappers and pkg-config files.

PACKAGES += obelia-table obelia-bindings
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
TABLE = "$(BUILD)/obelia-table"

# $(call install-library,built name,soname,other names)
install-library = install -D "$(BUILD)/$1" "$(ROOT)/lib/$2" $(foreach name,$3,&& ln -sf $2 "$(ROOT)/lib/$(name)")
# $(call install-wrapper,name,other names)
install-wrapper = install -D runtime/bindings/install/mpicc "$(ROOT)/bin/$1" \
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
