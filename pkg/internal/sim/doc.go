// Package sim is a simulated Compute Engine, GKE, Cloud Storage, Monitoring, Logging and
// Resource Manager API: an http.Handler that real clients can talk to, with its own
// capacity books and scripted faults.
//
// It shares no code with the rest of the project, so that one wrong belief
// cannot agree with itself. It runs no goroutines: state advances from the
// clock whenever it is looked at, so it also works under testing/synctest.
//
// This package wires the others together. Each service has its own: [compute],
// [container], [billing], [storage], [monitoring], [logging] and [resourcemanager].
// What they share is in [core]. To add a service, give it a package whose New calls
// [core.Server.Register], a field in [World], and a call in [New].
//
// It follows Google's documentation and has never been compared with the
// service. It differs in these ways:
//
//   - Where Google does not say what happens, [Behaviour] chooses. The codes of
//     placement errors, and the texts of undocumented refusals, are invented.
//   - Placement is arithmetic. There are no NUMA boundaries, scaling out takes
//     no time and no quota, and the autoscaler never removes a node.
//   - Shared hosts never run out and there are no rate quotas but Logging's, except by [Fault].
//   - Only the filters that the product sends are applied. Compute Engine ignores
//     others, and orderBy; Monitoring and Logging refuse them. There is no batch
//     endpoint and no gzip.
//   - Fields unknown to the API are stored, not refused.
//   - A guest uses the whole of its graceful shutdown period. Schedules and run
//     limits never fire, and operations expire only on request.
//   - A managed group takes every change of template to need REPLACE. It has no
//     health checks, standby VMs or redistribution, its autoscaler never acts,
//     and adding a canary moves no member. A direct stop is repaired at once.
//   - Pausing a roll gives up the surplus members that cannot be created.
//   - A member takes its template's scheduling, hardware, labels, tags and
//     metadata. Its disks and networks are the simulator's usual ones.
//   - An inserted VM takes only its machine type, labels, scheduling and minimum
//     CPU platform from the request. An inserted node group is never autoscaled.
//   - Prices are those of us-central1 in July 2026, times a factor for the region.
//   - GKE has no Kubernetes behind it: nothing is drained and no pool scales. A
//     cluster runs one operation for each pool, a pool's update changes only
//     nodeDrainConfig, and a pool in ERROR stays so.
//   - Cloud Storage has objects only, with no resumable upload, compose or old
//     versions. Its only condition is ifGenerationMatch, and its limit of one
//     write a second to a name is strict.
//   - A guest is a timetable. Its serial output follows real captures in its key
//     phrases only. Its application stops as soon as a stop begins.
//   - A health check notices a loss after interval x unhealthyThreshold + timeout,
//     and a return after interval x healthyThreshold: always the longest times.
//     It remembers across a stop, so a quick restart can stay HEALTHY.
//   - A failover cluster moves its address 30 s after the holder stops serving,
//     and the probes then take their time. The leader of an haPolicy never changes.
//   - Load balancers are read-only and have no forwarding rules. Any group can be a
//     backend of any service, and any number of VMs can write a shared disk.
//   - A commitment keeps its status as time passes. Pacific time is always UTC-8.
//   - Any node can be given a window of maintenance, whatever its series and however
//     far ahead. Nothing happens in the window.
//   - Monitoring has one metric, and a project's scope is that project. Samples are
//     never late or thinned out. Aligned periods count back from the interval's end,
//     and take in no sample from before its start.
//   - Logging has only placements, stops, deletions and guestTerminate, and shows
//     them at once. It reads projects only, and one quota covers them all. A stop
//     or deletion that is refused before it has an operation is not logged.
//   - There is one caller, who may do everything that is not [Denied].
package sim
