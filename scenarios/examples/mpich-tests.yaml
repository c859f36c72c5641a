# yaml-language-server: $schema=../../schemas/scenario.json
# Programs from MPICH's own test suite, under each of your MPIs. First put its tarball beside this file:
#   apt-get source --download-only mpich && mv mpich_*.orig.tar.xz mpich.tar.xz
description: Some of MPICH's tests of point-to-point messages, datatypes and collectives.
programs:
  mpich-tests:
    source: mpich.tar.xz
    build:
      - cd test/mpi && ./configure --enable-strictmpi --disable-fortran --disable-cxx --disable-dtpools
      - make -C test/mpi/util
      - make -C test/mpi/pt2pt sendrecv2 anyall eagerdt bottom bsendalign
      - make -C test/mpi/datatype struct_pack
      - make -C test/mpi/coll allred3
    executable: "test/mpi/{{ test }}"
    expect: "^ No Errors$"
matrix:
  program: mpich-tests
vars:
  test: [pt2pt/sendrecv2, pt2pt/anyall, pt2pt/eagerdt, pt2pt/bottom, pt2pt/bsendalign, datatype/struct_pack, coll/allred3]
