PACKAGES += obelia-libpmi obelia-libpmi2

install:: build
	install -D -m 644 -t "$(ROOT)/include" pmi/include/pmi.h pmi/include/pmi2.h
	set -e; for library in libpmi libpmi2; do \
	    install -D "$(BUILD)/$$library.so" "$(ROOT)/lib/$$library.so.0"; \
	    ln -sf $$library.so.0 "$(ROOT)/lib/$$library.so"; \
	done
