timing: {stop: 50s, setScheduling: 1s, start: 10s, update: 30s, other: 2s, replace: 40s}
buckets: [acme-migrations]
seed: 1
groups: [{name: prod, nodes: 1, overcommit: true}, {name: b, zone: us-central1-b, nodes: 1}, {name: c, zone: us-central1-c, nodes: 1}]
behaviour: {refuseOutputOnly: true}
managedGroups: [{name: web, size: 3, updatePolicy: {type: OPPORTUNISTIC, maxUnavailable: {fixed: 3}}}]
