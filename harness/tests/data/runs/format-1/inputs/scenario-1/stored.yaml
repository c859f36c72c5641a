description: One case of each verdict.
programs:
  ring: {source: misbehave.c, args: ["{{ mode }}"], expect: ring ok}
matrix: {program: [ring, latency], transport: [sm, knem]}
vars: {mode: [ok, segv, hang, exit-139]}
exclude:
  - {program: latency, mode: [segv, hang, exit-139]}
  - {program: ring, transport: knem}
  - {program: ring, host: down}
sizes: {max: 4}
iterations: 2
timeout: 3s
cores: {size: 0}
