package inventory

import (
	"errors"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file keeps one project that denies a read from hiding what is wrong with others, or from holding them up.

// failuresByProject keeps the first failure of each project.
type failuresByProject struct {
	projects []string
	failures []error
}

func (f *failuresByProject) add(project string, err error) {
	if err != nil && !slices.Contains(f.projects, project) {
		f.projects, f.failures = append(f.projects, project), append(f.failures, err)
	}
}

// err names every project that denied the read. Any other failure is returned alone, since the rest are likely to repeat it.
func (f *failuresByProject) err() error {
	if at := slices.IndexFunc(f.failures, func(err error) bool { return !isDenial(err) }); at >= 0 {
		return f.failures[at]
	}
	return errors.Join(f.failures...)
}

// isDenial reports whether a read was turned down for what it was about, so that reads of other projects may work.
func isDenial(err error) bool {
	class := fleet.ClassOf(err)
	return class == fleet.Forbidden || class == fleet.APIDisabled || class == fleet.Refused
}
