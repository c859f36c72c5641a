# yaml-language-server: $schema=../../schemas/scenario.json
# apt-get source --download-only mpich && mv mpich_*.orig.tar.xz mpich.tar.xz
description: MPICH's own test suite, under each of your MPIs. Put its tarball beside this file first.
programs:
  mpich-tests:
    source: mpich.tar.xz
    build: cd test/mpi && sed -i s/MPI_Type_h/MPI_Type_create_h/ dtpools/src/dtpools_custom.c &&
      ./configure --enable-strictmpi --disable-fortran --disable-cxx --disable-dtpools
    tests: {testlist: test/mpi/testlist}
matrix:
  program: mpich-tests
timeout: 3m
