package compute

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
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
	beta    object
}

func (s *Service) updateInstance(r *core.Request, vm *instance) (any, error) {
	return s.updateWith(r, vm, nil)
}

// updateWith leaves the VM only these of the fields that v1 does not know.
func (s *Service) updateWith(r *core.Request, vm *instance, beta object) (any, error) {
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
	u.beta = beta
	needed := max(least, u.needs())
	if vm.status() == Terminated {
		needed = min(needed, refresh)
	}
	if needed > most {
		infeasible := core.Refuse(http.StatusBadRequest, "badRequest", "INFEASIBLE",
			"INFEASIBLE: the update needs the action "+actionNames[needed]+", but the most disruptive one allowed is "+actionNames[most]+".")
		infeasible.Info = infeasible.Code
		return nil, infeasible
	}
	w := core.Work{Takes: s.core.Timing.Update, Steps: func(takes time.Duration) []core.Step { return s.refreshSteps(u, takes) }}
	if needed == restart {
		if discard, _ := strconv.ParseBool(r.Query.Get("discardLocalSsd")); vm.localSSDs > 0 && !discard {
			return nil, core.BadRequestError("A running instance with Local SSD cannot be restarted by an update.")
		}
		w.Steps = func(takes time.Duration) []core.Step { return s.restartSteps(u, takes) }
	}
	return s.submitToVM(r, vm, w)
}

func actionParameter(r *core.Request, name string, absent action) (action, error) {
	value := cmp.Or(r.Query.Get(name), actionNames[absent])
	i := slices.Index(actionNames, value)
	if i < 0 {
		return absent, core.InvalidField(name, value, "Must be NO_EFFECT, REFRESH or RESTART.")
	}
	return action(i), nil
}

func (s *Service) readUpdate(r *core.Request, vm *instance) (*update, error) {
	sent, err := r.Document(&computeapi.Instance{})
	if err != nil {
		return nil, err
	}
	u := &update{vm: vm, sent: sent}
	switch {
	case vm.status() != Running && vm.status() != Terminated:
		return nil, core.NotReadyError(vm.path)
	case u.stale():
		return nil, errStaleFingerprint
	case jsondoc.Text(sent, "name") != vm.name:
		return nil, core.InvalidField("resource.name", jsondoc.Text(sent, "name"), "The name cannot be changed.")
	case vm.doc["sourceMachineImage"] != nil:
		return nil, core.BadRequestError("Updating 'sourceMachineImage' is not supported")
	}
	for _, field := range []string{"disks", "networkInterfaces"} {
		if len(jsondoc.Elements[object](sent, field)) == 0 {
			return nil, core.InvalidField("resource."+field, "", "At least one is required.")
		}
	}
	sent["scheduling"] = overlayScheduling(nil, jsondoc.Child(sent, "scheduling"))
	isOutputOnly := func(field string) bool { return slices.Contains(outputOnlyFields, field) }
	u.changed = slices.DeleteFunc(jsondoc.ChangedFields(vm.doc, sent), isOutputOnly)
	if slices.Contains(u.changed, "labels") {
		if err := checkLabels(jsondoc.Texts(sent, "labels")); err != nil {
			return nil, err
		}
	}
	u.after, err = s.checkedSettings(u.result(), "resource.scheduling.")
	return u, err
}

func (u *update) stale() bool {
	return jsondoc.Text(u.sent, "fingerprint") != jsondoc.Text(u.vm.doc, "fingerprint")
}

// result is the VM's present document with the changes made. An omitted field is erased.
func (u *update) result() object {
	doc := maps.Clone(u.vm.doc)
	for _, field := range u.changed {
		doc[field] = u.sent[field]
		if doc[field] == nil {
			delete(doc, field)
		}
	}
	return doc
}

func (u *update) needs() action {
	if len(u.changed) == 0 {
		return noAction
	}
	inScheduling := jsondoc.ChangedFields(jsondoc.Child(u.vm.doc, "scheduling"), jsondoc.Child(u.sent, "scheduling"))
	leavesNodes := u.vm.soleTenant() && !u.after.soleTenant()
	if leavesNodes ||
		slices.ContainsFunc(inScheduling, func(field string) bool { return field != "nodeAffinities" }) ||
		slices.ContainsFunc(u.changed, func(field string) bool { return slices.Contains(restartFields, field) }) {
		return restart
	}
	return refresh
}

// checkFresh catches a change made while the operation waited its turn.
func (u *update) checkFresh(*core.Operation) error {
	if u.stale() {
		return errStaleFingerprint
	}
	return nil
}

func (s *Service) applyUpdate(u *update) error {
	doc := u.result()
	c, err := s.readSettings(doc)
	if err == nil {
		u.vm.beta = u.beta
		u.vm.adopt(doc, c)
	}
	return err
}

// refreshSteps updates a VM in place, moving it live if its affinities ask for that.
func (s *Service) refreshSteps(u *update, takes time.Duration) []core.Step {
	vm := u.vm
	moves := vm.status() == Running && slices.Contains(u.changed, "scheduling")
	statusAtArrival, stopsAtArrival := vm.status(), vm.doc["lastStopTimestamp"]
	undisturbed := func() bool { return vm.status() == statusAtArrival && vm.doc["lastStopTimestamp"] == stopsAtArrival }
	return []core.Step{
		{After: 0, Run: u.checkFresh},
		{After: takes / 2, Run: func(*core.Operation) error {
			if moves && undisturbed() {
				return s.beginLiveMove(vm, u.after)
			}
			return nil
		}},
		{After: takes - takes/2, Run: func(*core.Operation) error {
			if !undisturbed() {
				vm.abandonMove()
				return core.NotReadyError(vm.path)
			}
			if vm.destination != nil {
				vm.node.release(vm)
				s.scaleInLater(vm.node)
				vm.node, vm.destination = vm.destination, nil
				vm.history.LiveMoves++
				s.auditLiveMove(vm)
				vm.showPlatform()
			}
			return s.applyUpdate(u)
		}},
	}
}

// beginLiveMove takes room at the destination. The VM keeps its old room meanwhile.
func (s *Service) beginLiveMove(vm *instance, after settings) error {
	switch {
	case after.maintenance != Migrate || !after.canMigrate():
		return core.BadRequestError("The instance does not support live migration.")
	case vm.manager != nil:
		return core.BadRequestError("An instance in a managed instance group cannot be live migrated manually.")
	}
	mayStay := vm.node != nil && s.accepts(vm.node, vm, after)
	if mayStay && !s.core.Behaviour.LiveUpdateMoves {
		return nil
	}
	destination, err := s.chooseNode(vm, after, !s.core.Behaviour.NoLiveScaleOut && !mayStay)
	if err != nil && mayStay {
		return nil
	} else if err != nil {
		return err
	}
	for _, n := range []*node{vm.node, destination} {
		if n != nil && n.group.zone.Project != vm.zone.Project {
			return core.BadRequestError("An instance cannot be live migrated between projects.")
		}
	}
	vm.destination = destination.admit(vm, after)
	return nil
}

// restartSteps stops, changes and starts a VM, unless it would have nowhere to start.
func (s *Service) restartSteps(u *update, takes time.Duration) []core.Step {
	check := func(*core.Operation) error {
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
		[]core.Step{{After: 0, Run: u.checkFresh}, {After: 0, Run: check}},
		s.stopSteps(u.vm, s.core.Timing.Stop, stopOptions{}),
		[]core.Step{{After: takes, Run: func(*core.Operation) error { return s.applyUpdate(u) }}},
		s.startSteps(u.vm, s.core.Timing.Start),
	)
}
