# Has each kind of mapping that a scenario can have.
where: {tags: any}
programs:
  own: {command: [echo, "{{ word }}"], expect: null}
matrix: {program: [own, latency], bits: 64}
vars: {word: [one, 2]}
sizes: {min: 1, max: 2MiB}
cores: {size: 1MiB}
compare: {drift: 15%}
limits: [{metric: latency, at_most: 2.5}]
