package fleet

import "testing"

func TestHostIs(t *testing.T) {
	vm := &VM{Ref: Ref{Project: "acme", Zone: "us-east1-b", Name: "windows-jump-host-1"}, Hostname: "jump.example.com"}
	vm.Interfaces = []Interface{{Address: "10.0.0.2"}}
	for name, want := range map[string]bool{
		"":                     false,
		"windows-jump-host-1":  true,
		"WINDOWS-JUMP-HOST-1":  true,
		"windows-jump-host-10": false,
		"jump":                 true,
		"jump.example.com.":    true,
		"windows-jump-ho":      false,

		"windows-jump-host-1.c.acme.internal":            true,
		"windows-jump-host-1.c.other.internal":           false,
		"windows-jump-host-1.us-east1-b.c.acme.internal": true,
		"windows-jump-host-1.us-east1-c.c.acme.internal": false,
		"windows-jump-host-1.corp.example.com":           true,
	} {
		if got := (Host{Name: name}).Is(vm); got != want {
			t.Errorf("host %q: %t", name, got)
		}
	}
	if !(Host{Name: "WINDOWS-JUMP-HO", Addresses: []string{"10.0.0.2"}}).Is(vm) {
		t.Error("a name that Windows has cut short is missed, although the address matches too")
	}
}
