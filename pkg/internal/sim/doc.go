// Package sim is a simulated Compute Engine API: an http.Handler that real
// clients can talk to, with its own capacity books and scripted faults.
//
// It shares no code with the rest of the project, so that one wrong belief
// cannot agree with itself. It runs no goroutines: state advances from the
// clock whenever it is looked at, so it also works under testing/synctest.
//
// It follows Google's documentation and has never been compared with the
// service. It differs in these ways:
//
//   - Where Google does not say what happens, [Behaviour] chooses. The codes of
//     placement errors, and the texts of undocumented refusals, are invented.
//   - Placement is arithmetic. There are no NUMA boundaries, scaling out takes
//     no time and no quota, and groups never shrink.
//   - Shared hosts never run out and there are no rate quotas, except by [Fault].
//   - Only lists of operations are filtered; other filters and orderBy are
//     ignored. There is no batch endpoint and no gzip.
//   - Fields unknown to the API are stored, not refused. There is no beta API,
//     so an update has no hidden settings to erase.
//   - A guest uses the whole of its graceful shutdown period. Schedules and run
//     limits never fire, and operations expire only on request.
//   - There is one caller, who may do everything that is not [Denied].
package sim
