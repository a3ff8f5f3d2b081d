package rawjson

import (
	"slices"
	"testing"
)

func TestExtrasAreTheValuesThatAViewLacks(t *testing.T) {
	const view = `{"name": "a", "link": "v1", "scheduling": {"restart": true}, "disks": [{"boot": true}]}`
	const document = `{"name": "a", "link": "beta", "scheduling": {"restart": true, "interval": "PERIODIC"},
		"disks": [{"boot": true, "locked": true, "multiWriter": true}], "display": {"enabled": false}, "partner": {"k": "v"}}`
	got, err := Extras([]byte(document), []byte(view), "disks.locked")
	if want := []string{"disks.multiWriter", "partner", "scheduling.interval"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}
