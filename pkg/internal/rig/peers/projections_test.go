//go:build peers

package peers

import (
	"strings"
	"testing"
)

// These use the fields that gcloud's listing and ours have in common.
func TestProjectionsPrintWhatGcloudPrints(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{
		{"--format=value(name,zone,status,id,selfLink,nope)"},
		{"--format=value[separator=' ',terminator='\\n\\n'](name.upper(),zone.basename(),name.len(),nope.yesno(no=none))"},
		{"--format=csv(name,zone,machineType.basename(),self_link,id:label=Number)"},
		{"--format=csv[no-heading,separator=-](name,status)"},
		{"--format=table(name,zone,machineType.basename(),status:label=Power)"},
		{"--format=table[no-heading](zone,name)"},
		{"--format=table(zone:sort=1:reverse,id:sort=2)"},
		{"--format=json(name,status,zone.basename(),nope)"},
		{"--format=yaml(name,status)"},
		{"--format=value(name,zone)", "--limit=2", "--zones=us-central1-a"},
		{"--uri"},
		{"--uri", "--format=json"},
	} {
		t.Run(strings.Join(flags, " "), func(t *testing.T) {
			t.Parallel()
			b := newBed(t, listedFleet)
			args := append([]string{"list", "--sort-by=~name,zone"}, flags...)
			same(t, "the output", b.instances(args...), b.ours(0, args...).Stdout)
		})
	}
}
