package fleet

import (
	"errors"
	"fmt"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// Project is one that was found beneath a Parent.
type Project struct{ ID, Number string }

// HasComputeDisabled reports whether a call failed because this very project has no Compute Engine, and so no VMs.
// The same refusal comes when the project that is charged the quota has none, which says nothing of this one.
func (p Project) HasComputeDisabled(err error) bool {
	call, isCall := errors.AsType[*CallError](err)
	return isCall && call.ComputeDisabledIn != "" && (call.ComputeDisabledIn == p.ID || call.ComputeDisabledIn == p.Number)
}

// Parent is "folders/NUMBER" or "organizations/NUMBER".
type Parent string

// String gives "folder NUMBER" or "organization NUMBER".
func (p Parent) String() string { return strings.Replace(string(p), "s/", " ", 1) }

// ParseParent reads the number of a "folder" or an "organization", with or without its prefix.
func ParseParent(kind, value string) (Parent, error) {
	number := strings.TrimPrefix(text.Trim(value), kind+"s/")
	if number == "" || strings.Trim(number, "0123456789") != "" {
		lister := map[string]string{"folder": "resource-manager folders list", "organization": "organizations list"}[kind]
		return "", fmt.Errorf("%s is not a number. Give the %s's ID, which `gcloud %s` shows", text.Quote(value), kind, lister)
	}
	return Parent(kind + "s/" + number), nil
}
