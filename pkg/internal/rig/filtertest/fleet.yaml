# The simulated fleet on which selections.txt was confirmed.
groups:
  - {name: byol, nodes: 1, overcommit: true, labels: {env: prod}}
licenses:
  - {project: windows-cloud, name: windows-server-2019-dc}
  - {project: windows-cloud, name: windows-server-2019-byol}
  - {project: windows-sql-cloud, name: sql-server-2019-standard}
vms:
  - {name: web-1, labels: {env: prod, tier: web, rank: "7", cost_center: a1}, tags: [http, https-server]}
  - {name: web-2, zone: us-central1-b, labels: {env: preprod, tier: web, rank: "007", backup: "true"}, tags: [http]}
  - {name: myweb, zone: europe-west1-b, status: TERMINATED, labels: {env: dev, rank: "10", backup: "1", team: équipe}}
  - name: db-1
    machineType: n2-highmem-16
    nodeGroup: byol
    minNodeCpus: 8
    labels: {env: prod, tier: db, rank: "1e2", account: "9007199254740993"}
    tags: [sql]
    licenses: [windows-server-2019-dc, sql-server-2019-standard]
    scheduling: {automaticRestart: false, hostErrorTimeoutSeconds: 120, skipGuestOsShutdown: true}
  - name: db-2
    machineType: n2-standard-48
    onHostMaintenance: TERMINATE
    minNodeCpus: 24
    licenses: [windows-server-2019-byol]
    affinities: [{key: env, values: [prod, staging]}, {key: owner, operator: NOT_IN, values: [ci]}]
    labels: {env: "", tier: db, rank: high, account: "9007199254740992"}
  - name: spot
    zone: us-east1-b
    machineType: e2-medium
    scheduling: {preemptible: true, provisioningModel: SPOT, instanceTerminationAction: STOP, automaticRestart: false}
  - {name: bare, status: SUSPENDED, machineType: n2-custom-4-8192, scheduling: {availabilityDomain: 2, locationHint: rack-9}}
