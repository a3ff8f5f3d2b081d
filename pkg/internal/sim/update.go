package sim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	compute "google.golang.org/api/compute/v1"
)

// action is how much an update disturbs the VM.
type action int

const (
	noAction action = iota
	refresh
	restart
)

var actionNames = []string{"NO_EFFECT", "REFRESH", "RESTART"}

var (
	outputOnlyFields = []string{
		"kind", "id", "creationTimestamp", "selfLink", "zone", "status", "statusMessage", "cpuPlatform", "fingerprint",
		"labelFingerprint", "lastStartTimestamp", "lastStopTimestamp", "lastSuspendedTimestamp", "startRestricted",
		"resourceStatus", "satisfiesPzi", "satisfiesPzs",
	}
	restartFields = []string{
		"machineType", "minCpuPlatform", "resourcePolicies", "reservationAffinity", "guestAccelerators", "serviceAccounts",
		"shieldedInstanceConfig", "confidentialInstanceConfig", "advancedMachineFeatures", "displayDevice", "hostname",
	}
)

// update is a PUT, reduced to the fields that it changes.
type update struct {
	vm      *instance
	sent    object
	changed []string
	after   settings
}

func (s *Server) updateInstance(r *request) (any, error) {
	vm, err := s.instanceOf(r)
	if err != nil {
		return nil, err
	}
	least, err := actionParameter(r, "minimalAction", noAction)
	if err != nil {
		return nil, err
	}
	most, err := actionParameter(r, "mostDisruptiveAllowedAction", refresh)
	if err != nil {
		return nil, err
	}
	u, err := s.readUpdate(r, vm)
	if err != nil {
		return nil, err
	}
	needed := max(least, u.needs())
	if vm.status() == Terminated {
		needed = min(needed, refresh)
	}
	if needed > most {
		infeasible := refuse(http.StatusBadRequest, "badRequest", "INFEASIBLE",
			"INFEASIBLE: the update needs the action "+actionNames[needed]+", but the most disruptive one allowed is "+actionNames[most]+".")
		infeasible.info = infeasible.code
		return nil, infeasible
	}
	w := work{vm: vm, takes: s.timing.Update, steps: func(takes time.Duration) []step { return s.refreshSteps(u, takes) }}
	if needed == restart {
		if discard, _ := strconv.ParseBool(r.query.Get("discardLocalSsd")); vm.localSSDs > 0 && !discard {
			return nil, badRequest("A running instance with Local SSD cannot be restarted by an update.")
		}
		w.steps = func(takes time.Duration) []step { return s.restartSteps(u, takes) }
	}
	return s.submit(r, w)
}

func actionParameter(r *request, name string, absent action) (action, error) {
	value := cmp.Or(r.query.Get(name), actionNames[absent])
	i := slices.Index(actionNames, value)
	if i < 0 {
		return absent, invalidField(name, value, "Must be NO_EFFECT, REFRESH or RESTART.")
	}
	return action(i), nil
}

func (s *Server) readUpdate(r *request, vm *instance) (*update, error) {
	if err := r.decode(&compute.Instance{}); err != nil {
		return nil, err
	}
	sent, err := parseObject(r.body)
	if err != nil {
		return nil, err
	}
	u := &update{vm: vm, sent: sent}
	switch {
	case vm.status() != Running && vm.status() != Terminated:
		return nil, notReady(vm.path)
	case u.stale():
		return nil, errStaleFingerprint
	case text(sent, "name") != vm.name:
		return nil, invalidField("resource.name", text(sent, "name"), "The name cannot be changed.")
	case vm.doc["sourceMachineImage"] != nil:
		return nil, badRequest("Updating 'sourceMachineImage' is not supported")
	}
	for _, field := range []string{"disks", "networkInterfaces"} {
		if len(elements[object](sent, field)) == 0 {
			return nil, invalidField("resource."+field, "", "At least one is required.")
		}
	}
	sent["scheduling"] = overlayScheduling(nil, child(sent, "scheduling"))
	u.changed = slices.DeleteFunc(changedFields(vm.doc, sent), func(field string) bool { return slices.Contains(outputOnlyFields, field) })
	u.after, err = s.checkedSettings(u.result(), "resource.scheduling.")
	return u, err
}

func (u *update) stale() bool { return text(u.sent, "fingerprint") != text(u.vm.doc, "fingerprint") }

// result is the VM's present document with the changes made. An omitted field is erased.
func (u *update) result() object {
	doc := maps.Clone(u.vm.doc)
	for _, field := range u.changed {
		if doc[field] = u.sent[field]; doc[field] == nil {
			delete(doc, field)
		}
	}
	return doc
}

func (u *update) needs() action {
	if len(u.changed) == 0 {
		return noAction
	}
	inScheduling := changedFields(child(u.vm.doc, "scheduling"), child(u.sent, "scheduling"))
	leavesNodes := u.vm.soleTenant() && !u.after.soleTenant()
	if leavesNodes ||
		slices.ContainsFunc(inScheduling, func(field string) bool { return field != "nodeAffinities" }) ||
		slices.ContainsFunc(u.changed, func(field string) bool { return slices.Contains(restartFields, field) }) {
		return restart
	}
	return refresh
}

// checkFresh catches a change made while the operation waited its turn.
func (u *update) checkFresh(*operation) error {
	if u.stale() {
		return errStaleFingerprint
	}
	return nil
}

func (s *Server) applyUpdate(u *update) error {
	doc := u.result()
	c, err := s.readSettings(doc)
	if err == nil {
		u.vm.adopt(doc, c)
	}
	return err
}

// refreshSteps updates a VM in place, moving it live if its affinities ask for that.
func (s *Server) refreshSteps(u *update, takes time.Duration) []step {
	vm := u.vm
	moves := vm.status() == Running && slices.Contains(u.changed, "scheduling")
	statusAtArrival, stopsAtArrival := vm.status(), vm.doc["lastStopTimestamp"]
	undisturbed := func() bool { return vm.status() == statusAtArrival && vm.doc["lastStopTimestamp"] == stopsAtArrival }
	return []step{
		{0, u.checkFresh},
		{takes / 2, func(*operation) error {
			if moves && undisturbed() {
				return s.beginLiveMove(vm, u.after)
			}
			return nil
		}},
		{takes - takes/2, func(*operation) error {
			if !undisturbed() {
				vm.abandonMove()
				return notReady(vm.path)
			}
			if vm.destination != nil {
				vm.node.release(vm)
				vm.node, vm.destination = vm.destination, nil
				vm.history.LiveMoves++
				vm.showPlatform()
			}
			return s.applyUpdate(u)
		}},
	}
}

// beginLiveMove takes room at the destination. The VM keeps its old room meanwhile.
func (s *Server) beginLiveMove(vm *instance, after settings) error {
	switch {
	case after.maintenance != Migrate || !after.canMigrate():
		return badRequest("The instance does not support live migration.")
	case vm.manager != nil:
		return badRequest("An instance in a managed instance group cannot be live migrated manually.")
	case vm.node != nil && s.accepts(vm.node, vm, after):
		return nil
	}
	destination, err := s.chooseNode(vm, after, !s.behaviour.NoLiveScaleOut)
	if err != nil {
		return err
	}
	for _, n := range []*node{vm.node, destination} {
		if n != nil && n.group.zone.project != vm.zone.project {
			return badRequest("An instance cannot be live migrated between projects.")
		}
	}
	vm.destination = destination.admit(vm, after)
	return nil
}

// restartSteps stops, changes and starts a VM, unless it would have nowhere to start.
func (s *Server) restartSteps(u *update, takes time.Duration) []step {
	check := func(*operation) error {
		if err := s.checkStartable(u.vm); err != nil {
			return err
		}
		if own := u.vm.node; own != nil {
			own.release(u.vm)
			defer own.admit(u.vm, u.vm.settings)
		}
		_, err := s.chooseHost(u.vm, u.after)
		return err
	}
	return slices.Concat(
		[]step{{0, u.checkFresh}, {0, check}},
		s.stopSteps(u.vm, s.timing.Stop, stopOptions{}),
		[]step{{takes, func(*operation) error { return s.applyUpdate(u) }}},
		s.startSteps(u.vm, s.timing.Start),
	)
}
