<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite id="0" name="stored" package="testsuite/stored" tests="8" errors="2" failures="3" hostname="localhost" timestamp="2026-12-25T20:28:48Z" time="4.632"><testcase name="ring mpich sm mode=ok on here [02fbbf1f09e8]" time="0.128" classname="stored.ring" file="stored.yaml"><system-out><![CDATA[2 ranks exited 0, output as expected, transport proven

transport:   UCX chose sysv/memory
command:     MPIR_CVAR_CH4_NETMOD=ucx UCX_LOG_LEVEL=info UCX_LOG_FILE=stderr UCX_TLS='self,sysv,posix' /usr/bin/mpiexec.mpich -n 2 /var/tmp/harness-0/cache/b0f2e8b3d3e927a4630a/misbehave ok
]]></system-out></testcase><testcase name="ring mpich sm mode=segv on here [7ebd21d35b8b]" time="0.586" classname="stored.ring" file="stored.yaml"><failure type="crashed" message="rank 1 died of SIGSEGV (SEGV_MAPERR at 0x10) in send_header at misbehave.c:17"><![CDATA[rank 1 died of SIGSEGV (SEGV_MAPERR at 0x10) in send_header at misbehave.c:17

rank 1, pid 18732, on here: SIGSEGV
  #0  send_header at misbehave.c:17
      17 | header[4] = 1; /* the null store */
  #1  misbehave_alone at misbehave.c:67
  #2  main at misbehave.c:98
meaning:     A null pointer plus an offset of 16 bytes: usually a field of a structure that was never set up, or is already gone.
signature:   v1-segv-send_header-0a4f5f.98e5
core:        The core was left out: its 529.34 KiB would pass this case's budget. Raise `cores.size`.

transport:   UCX chose sysv/memory
command:     MPIR_CVAR_CH4_NETMOD=ucx UCX_LOG_LEVEL=info UCX_LOG_FILE=stderr UCX_TLS='self,sysv,posix' /usr/bin/mpiexec.mpich -n 2 /var/tmp/harness-0/cache/b0f2e8b3d3e927a4630a/misbehave segv
evidence:    format-1/cases/stored-ring-mpich-sm-here-7ebd21d35b8b/
rerun:       harness run stored.yaml -i hosts.yaml --only id=stored-ring-mpich-sm-here-7ebd21d35b8b
]]></failure><system-out><![CDATA[[[ATTACHMENT|format-1/cases/stored-ring-mpich-sm-here-7ebd21d35b8b/output.txt]]
[[ATTACHMENT|format-1/cases/stored-ring-mpich-sm-here-7ebd21d35b8b/stacks.txt]]
[[ATTACHMENT|format-1/cases/stored-ring-mpich-sm-here-7ebd21d35b8b/command.txt]]
--- rank 1, standard error
[vm:18732:0:18732] Caught signal 11 (Segmentation fault: address not mapped to object at address 0x10)
==== backtrace (tid:  18732) ====
 0  /lib/x86_64-linux-gnu/libucs.so.0(ucs_handle_error+0x2dc) [0x7fe4f8281e9c]
 1  /lib/x86_64-linux-gnu/libucs.so.0(+0x2908c) [0x7fe4f828208c]
 2  /lib/x86_64-linux-gnu/libucs.so.0(+0x2923a) [0x7fe4f828223a]
 3  /lib/x86_64-linux-gnu/libc.so.6(+0x3c050) [0x7fe4f845b050]
 4  /var/tmp/harness-0/cache/b0f2e8b3d3e927a4630a/misbehave(+0x12f5) [0x55f24ae9e2f5]
 5  /var/tmp/harness-0/cache/b0f2e8b3d3e927a4630a/misbehave(+0x15d9) [0x55f24ae9e5d9]
 6  /var/tmp/harness-0/cache/b0f2e8b3d3e927a4630a/misbehave(+0x1881) [0x55f24ae9e881]
 7  /lib/x86_64-linux-gnu/libc.so.6(+0x2724a) [0x7fe4f844624a]
 8  /lib/x86_64-linux-gnu/libc.so.6(__libc_start_main+0x85) [0x7fe4f8446305]
 9  /var/tmp/harness-0/cache/b0f2e8b3d3e927a4630a/misbehave(+0x11f1) [0x55f24ae9e1f1]
--- launcher
===================================================================================
=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES
=   PID 18727 RUNNING AT vm
=   EXIT CODE: 9
=   CLEANING UP REMAINING PROCESSES
=   YOU CAN IGNORE THE BELOW CLEANUP MESSAGES
===================================================================================
YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Killed (signal 9)
This typically refers to a problem with your application.
Please see the FAQ page for debugging suggestions
]]></system-out></testcase><testcase name="ring mpich sm mode=hang on here [975e67c5fa77]" time="3.566" classname="stored.ring" file="stored.yaml"><failure type="hung" message="still running after 3s: rank 0 in MPI_Barrier at misbehave.c:100; rank 1 in MPI_Recv at misbehave.c:35"><![CDATA[still running after 3s: rank 0 in MPI_Barrier at misbehave.c:100; rank 1 in MPI_Recv at misbehave.c:35

rank 0
  #0  MPI_Barrier (libmpich.so.12.2.2)
  #1  main at misbehave.c:100

rank 1
  #0  MPI_Recv (libmpich.so.12.2.2)
  #1  wait_for_nobody at misbehave.c:35
  #2  misbehave_alone at misbehave.c:75
  #3  main at misbehave.c:98

signature:   v1-hang-MPI_Barrier-MPI_Recv-71373f
transport:   UCX chose sysv/memory
command:     MPIR_CVAR_CH4_NETMOD=ucx UCX_LOG_LEVEL=info UCX_LOG_FILE=stderr UCX_TLS='self,sysv,posix' /usr/bin/mpiexec.mpich -n 2 /var/tmp/harness-0/cache/b0f2e8b3d3e927a4630a/misbehave hang
evidence:    format-1/cases/stored-ring-mpich-sm-here-975e67c5fa77/
rerun:       harness run stored.yaml -i hosts.yaml --only id=stored-ring-mpich-sm-here-975e67c5fa77
]]></failure><system-out><![CDATA[[[ATTACHMENT|format-1/cases/stored-ring-mpich-sm-here-975e67c5fa77/output.txt]]
[[ATTACHMENT|format-1/cases/stored-ring-mpich-sm-here-975e67c5fa77/stacks.txt]]
[[ATTACHMENT|format-1/cases/stored-ring-mpich-sm-here-975e67c5fa77/command.txt]]
]]></system-out></testcase><testcase name="ring mpich sm mode=exit-139 on here [9c47f48a0764]" time="0.238" classname="stored.ring" file="stored.yaml"><failure type="failed" message="rank 1 exited with status 139"><![CDATA[rank 1 exited with status 139

rank 1, pid 18953, on here: exit status 139
signature:   v1-exit-139-6d725d

transport:   UCX chose sysv/memory
command:     MPIR_CVAR_CH4_NETMOD=ucx UCX_LOG_LEVEL=info UCX_LOG_FILE=stderr UCX_TLS='self,sysv,posix' /usr/bin/mpiexec.mpich -n 2 /var/tmp/harness-0/cache/b0f2e8b3d3e927a4630a/misbehave exit-139
evidence:    format-1/cases/stored-ring-mpich-sm-here-9c47f48a0764/
rerun:       harness run stored.yaml -i hosts.yaml --only id=stored-ring-mpich-sm-here-9c47f48a0764
]]></failure><system-out><![CDATA[[[ATTACHMENT|format-1/cases/stored-ring-mpich-sm-here-9c47f48a0764/output.txt]]
[[ATTACHMENT|format-1/cases/stored-ring-mpich-sm-here-9c47f48a0764/command.txt]]
]]></system-out></testcase><testcase name="latency mpich sm mode=ok on here [2f4ee17fa327]" time="0.114" classname="stored.latency" file="stored.yaml"><system-out><![CDATA[2 ranks exited 0, output complete to 4 bytes, transport proven

transport:   UCX chose sysv/memory
command:     MPIR_CVAR_CH4_NETMOD=ucx UCX_LOG_LEVEL=info UCX_LOG_FILE=stderr UCX_TLS='self,sysv,posix' /usr/bin/mpiexec.mpich -n 2 /var/tmp/harness-0/cache/fa03192284cd44ad84b0/latency --max 4 --iterations 2
]]></system-out></testcase><testcase name="latency mpich knem mode=ok on here [8542120dc9cb]" time="0" classname="stored.latency" file="stored.yaml"><skipped type="skipped" message="MPICH 4.0.2 sends through a UCX that was built without knem; the host has no /dev/knem"><![CDATA[MPICH 4.0.2 sends through a UCX that was built without knem; the host has no /dev/knem
]]></skipped></testcase><testcase name="latency sm mode=ok on down [c9881b0ae3f9]" time="0" classname="stored.latency" file="stored.yaml"><error type="error" message="cannot use down: setup exited with status 1"><![CDATA[cannot use down: setup exited with status 1
]]></error></testcase><testcase name="latency knem mode=ok on down [0d66e8d642c6]" time="0" classname="stored.latency" file="stored.yaml"><error type="error" message="cannot use down: setup exited with status 1"><![CDATA[cannot use down: setup exited with status 1
]]></error></testcase></testsuite></testsuites>