package compute

import (
	"maps"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// This file has the few methods of the beta API that show, or keep, what v1 does not know.

// betaFields are the top-level settings of an instance that only the beta API has.
var betaFields = []string{"partnerMetadata", "eraseWindowsVssSignature"}

func (s *Service) serveBeta() {
	const project = "/compute/beta/projects/{project}"
	const instance = project + "/zones/{zone}/instances/{instance}"
	s.core.Register(core.API{
		Name: "compute", Title: "Compute Engine", Root: "/compute/beta/", VMOf: s.vmOf, TenancyOf: s.tenancyOf,
		Routes: []core.Route{
			core.Get("beta.instances.get", instance, core.On(s.instanceOf, s.getBetaInstance)).Needs("instances.get"),
			core.Put("beta.instances.update", instance, core.On(s.instanceOf, s.updateBetaInstance)).Needs("instances.update").Writing(),
			core.Get("beta.instanceTemplates.get", project+"/global/instanceTemplates/{name}", s.getBetaTemplate).Needs("instanceTemplates.get"),
			core.Get("beta.regionInstanceTemplates.get", project+"/regions/{region}/instanceTemplates/{name}", s.getBetaTemplate).
				Needs("instanceTemplates.get"),
		},
	})
}

// inView leaves partner metadata out of the basic view.
func inView(r *core.Request, beta object) object {
	shown := maps.Clone(beta)
	if r.Query.Get("view") != "FULL" {
		delete(shown, "partnerMetadata")
	}
	return shown
}

func (s *Service) getBetaInstance(r *core.Request, vm *instance) (any, error) {
	doc, err := jsondoc.Parse(vm.asRead())
	return jsondoc.MergePatch(doc, inView(r, vm.beta)), err
}

func (s *Service) updateBetaInstance(r *core.Request, vm *instance) (any, error) {
	sent, err := jsondoc.Parse(r.Body)
	if err != nil {
		return nil, err
	}
	beta := object{}
	for _, field := range betaFields {
		if sent[field] != nil {
			beta[field] = sent[field]
		}
		delete(sent, field)
	}
	r.Body = jsondoc.Encode(sent)
	return s.updateWith(r, vm, beta)
}

func (s *Service) getBetaTemplate(r *core.Request) (any, error) {
	t := s.placeOf(r).instanceTemplate(r.Name)
	if t == nil {
		return nil, core.NotFoundError(r.Path)
	}
	return jsondoc.MergePatch(t.doc, object{"properties": jsondoc.MergePatch(t.properties(), inView(r, t.beta))}), nil
}
