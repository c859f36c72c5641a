# The check section for an MPICH package. It tests the files in the build root, not those of the
# builder. The spec also needs gcc, elfutils and your package of the harness as BuildRequires, and
# two macros: mpi_prefix, where the MPI is installed, and mpi_library, the path of its library.
%check
root=%{buildroot}%{mpi_prefix}
rm -rf harness-check
mkdir harness-check
cd harness-check

# mpicc knows only the final prefix. What is in MPICH_CC is searched before that.
cat >hosts.yaml <<YAML
hosts:
  builder:
    local: true
    mpi:
      built: {prefix: "$root", env: {MPICH_CC: "gcc -I$root/include -L$root/lib"}}
YAML
cat >check.yaml <<YAML
matrix: {program: [startup, alignment], transport: sm}
timeout: 5m
YAML
# With the checksum, a pass with an MPI that the builder happens to have is a no-go.
cat >policy.yaml <<YAML
candidate: built
checksums: {%{_target_cpu}: $(sha256sum <%{buildroot}%{mpi_library} | cut -d ' ' -f 1)}
require: {arch: %{_target_cpu}, program: [startup, alignment], transport: sm}
YAML

# The sign-off has the last word. A build service keeps only the log, so the record goes there too.
harness run check.yaml -i hosts.yaml --out run || true
harness signoff run --policy policy.yaml --out signoff
cat signoff/signoff.txt
