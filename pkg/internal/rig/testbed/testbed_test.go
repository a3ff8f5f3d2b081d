package testbed

import "testing"

// The linker says nothing when the variable that it is to set has been renamed.
func TestBuiltCommandPretendsItsHost(t *testing.T) {
	binary, err := Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	bed := New(t, "groups: [{name: prod, nodes: 1}]\nvms: [{name: "+HostName+"}]", nil)
	report := bed.Run(3, binary, "plan", "--all", "--node-group=prod", "--format=json").Report(t)
	if findings := report.Instances[0].Findings; len(findings) != 1 || findings[0].Code != "own-vm" {
		t.Errorf("got %+v, want own-vm alone", findings)
	}
}
