package compute

import (
	"cmp"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// This file has the one method of Cloud KMS that tells whether a VM can start. Each project has one key, in one version.

// KeyState is that of a key's version, such as DISABLED.
type KeyState string

// KeyEnabled is the only state in which a version can be used.
const KeyEnabled KeyState = "ENABLED"

func keyVersionIn(project *core.Project) string {
	return project.Path() + "/locations/global/keyRings/disks/cryptoKeys/data/cryptoKeyVersions/1"
}

func (vm *instance) keyVersion() string { return keyVersionIn(vm.zone.Project) }

func (s *Service) keyState(version string) KeyState { return cmp.Or(s.keyStates[version], KeyEnabled) }

// SetKeyState changes the key of a project's disks, as its administrator would.
func (s *Service) SetKeyState(project string, state KeyState) {
	s.core.Lock()
	defer s.core.Unlock()
	s.keyStates[keyVersionIn(s.core.Project(project))] = state
}

// ServeKeys adds Cloud KMS to the server.
func (s *Service) ServeKeys() {
	const pattern = "/v1/projects/{project}/locations/global/keyRings/{ring}/cryptoKeys/{key}/cryptoKeyVersions/{name}"
	s.core.Register(core.API{Name: "cloudkms", Title: "Cloud Key Management Service", Root: "/v1/", Routes: []core.Route{
		core.Get("cryptoKeyVersions.get", pattern, s.getKeyVersion),
	}})
}

func (s *Service) getKeyVersion(r *core.Request) (any, error) {
	if r.Path != keyVersionIn(s.core.Project(r.Project)) {
		return nil, core.NotFoundError(r.Path)
	}
	return object{"name": r.Path, "state": string(s.keyState(r.Path))}, nil
}
