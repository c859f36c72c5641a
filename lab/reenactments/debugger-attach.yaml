name: injected-debugger-attach
description: >-
  INJECTED: on the nodes n2 and n4, which claim another distribution, a seccomp filter denies ptrace.
  That stands in for a vendor's kernel with a broken ptrace.
matrix:
  program: debugger
  transport: [sm, cma]
