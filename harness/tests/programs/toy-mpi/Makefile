include config.mk

tools_mpich = mpichversion hydra_pmi_proxy
tools_openmpi = ompi_info orted

shim.o: shim.c
	mpicc.$(mpi) -g -c shim.c

install: shim.o
	mkdir -p $(prefix)/bin $(prefix)/share
	cp options shim.o $(prefix)/share
	printf '#!/bin/sh\nexec mpicc.%s "$$@" %s/share/shim.o\n' $(mpi) $(prefix) >$(prefix)/bin/mpicc
	chmod +x $(prefix)/bin/mpicc
	ln -s /usr/bin/mpiexec.$(mpi) $(prefix)/bin/mpiexec
	ln -s $(addprefix /usr/bin/,$(tools_$(mpi))) $(prefix)/bin
