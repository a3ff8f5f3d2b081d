package compute

import (
	"maps"
	"net/http"
	"regexp"
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const maxLabels = 64

var (
	labelKeyPattern   = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}$`)
	labelValuePattern = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$`)

	errStaleLabels = core.Refuse(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET",
		"Labels fingerprint either invalid or resource labels have changed")
)

// labels is nil if there are none.
func (vm *instance) labels() map[string]string {
	if len(jsondoc.Child(vm.doc, "labels")) == 0 {
		return nil
	}
	return jsondoc.Texts(vm.doc, "labels")
}

// labelFingerprint depends on the labels, and on no other change to the VM.
func (vm *instance) labelFingerprint() string {
	subject := vm.path + "/labels"
	if labels := vm.labels(); labels != nil {
		subject += string(jsondoc.Encode(labels))
	}
	return fingerprint(subject)
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return core.InvalidField("labels", len(labels), "A resource can have at most 64 labels.")
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		switch {
		case !labelKeyPattern.MatchString(key):
			return core.InvalidField("labels", key, "The label key violates format constraints.")
		case !labelValuePattern.MatchString(labels[key]):
			return core.InvalidField("labels", labels[key], "The label value violates format constraints.")
		}
	}
	return nil
}

// setLabels checks again when the operation ends, by which time the VM may have changed.
func (s *Service) setLabels(r *core.Request, vm *instance) (any, error) {
	var sent computeapi.InstancesSetLabelsRequest
	if err := r.Decode(&sent); err != nil {
		return nil, err
	}
	if err := checkLabels(sent.Labels); err != nil {
		return nil, err
	}
	checkVM := func() error {
		switch {
		case sent.LabelFingerprint != vm.labelFingerprint():
			return errStaleLabels
		case s.core.Behaviour.LabelsNeedStop && vm.status() != Terminated:
			return core.BadRequestError("Instance is starting or running.")
		}
		return nil
	}
	if err := checkVM(); err != nil {
		return nil, err
	}
	steps := core.AtEnd(func(*core.Operation) error {
		if err := checkVM(); err != nil {
			return err
		}
		doc := maps.Clone(vm.doc)
		delete(doc, "labels")
		if len(sent.Labels) > 0 {
			doc["labels"] = jsondoc.ObjectOf(sent.Labels)
		}
		vm.adopt(doc, vm.settings)
		return nil
	})
	return s.submitToVM(r, vm, core.Work{Takes: s.core.Timing.Other, Steps: steps})
}
