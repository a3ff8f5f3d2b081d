package plan

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

func onePlan() *Plan {
	return &Plan{Pace: DefaultPace(), Instances: []Entry{{Ref: fleet.Ref{Name: "db"}, Action: Restart, After: fleet.Settings{MinNodeCPUs: 4}}}}
}

func sealed(t *testing.T, p *Plan) string {
	t.Helper()
	if err := p.Seal(); err != nil {
		t.Fatal(err)
	}
	document, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	return string(document)
}

func TestEveryPlanIsWrittenInTheNewestFormat(t *testing.T) {
	group := Resource{Kind: KindManagedGroup, Link: "web", Action: Replace, Group: &GroupChange{Rollout: RolloutReplace}}
	adopted := group
	adopted.Adopted = true
	for name, edit := range map[string]func(p *Plan){
		"VMs":                func(*Plan) {},
		"a group":            func(p *Plan) { p.Instances = nil; p.AddResource(group, nil) },
		"a group taken over": func(p *Plan) { p.Instances = nil; p.AddResource(adopted, nil) },
		"two kinds":          func(p *Plan) { p.AddResource(group, nil) },
		"stages":             func(p *Plan) { p.Instances[0].Stage = 1 },
	} {
		p := onePlan()
		edit(p)
		read, err := Parse("plan", []byte(sealed(t, p)))
		if err != nil || read.SchemaVersion != Version || read.Items()[0].Kind != p.Items()[0].Kind {
			t.Errorf("%s: %+v, %v", name, read, err)
		}
	}
}

func TestAPlanThatCannotBeCarriedOutAsApprovedIsRefused(t *testing.T) {
	for _, c := range []struct{ old, edited, want string }{
		{`"after":{`, `"after":{"minNodeCpus":2},"after":{`, `the key "after" twice`},
		{`"after":{`, `"\u0061fter":{"minNodeCpus":2},"after":{`, `the key "after" twice`},
		{`"after":{`, `"after":{"diskType":"pd-ssd",`, `unknown field "diskType"`},
		{`"instances":`, `"reservations":[{}],"instances":`, `unknown field "reservations"`},
		{`"action":"restart"`, `"action":"convert"`, `the action "convert"`},
		{`"action":"restart"`, `"action":"replace"`, `the action "replace"`},
		{`"request":{`, `"request":{"method":"teleport"`, `the method "teleport"`},
		{`"instances":[`, `"instances":[{"name":"db","action":"none"},`, "two items for db"},
		{`"instances":`, `"nodePools":[{"action":"create"}],"instances":`, "another kind"},
		{`"schemaVersion":3`, `"schemaVersion":4`, "newer than"},
	} {
		p := onePlan()
		document := strings.Replace(sealed(t, p), c.old, c.edited, 1)
		// The digest is right, as it would be in a plan that a later build wrote.
		sum, err := digest([]byte(document), nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Parse("plan", []byte(strings.Replace(document, p.Digest, sum, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.edited, err, c.want)
		}
	}
}
