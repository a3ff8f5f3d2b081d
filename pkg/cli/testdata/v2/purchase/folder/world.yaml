timing: {stop: 50s, setScheduling: 1s, start: 10s, update: 30s, other: 2s, replace: 40s}
seed: 1
groups: [{name: prod, nodes: 1}]
vms:
- {name: big, count: 3, machineType: n2-standard-48}
- {name: amd, machineType: n2d-standard-8}
