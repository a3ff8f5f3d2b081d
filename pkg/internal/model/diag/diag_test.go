package diag

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
)

func TestAnAdvisedCommandGetsItsFlagsLast(t *testing.T) {
	inner := Errorf("%s shows it", Ours("status", "r 1"))
	err := errors.Join(BadInput("it failed: %w. Or run %s, not `soletenant typed by a user`", inner, Command{"gcloud", "x"}))
	const want = "it failed: `soletenant status 'r 1' --state-dir 'my dir'` shows it. Or run `gcloud x`, not `soletenant typed by a user`"
	if got := TextOf(err).Render([]string{"--state-dir", "my dir"}); got != want || !errors.As(err, new(*InputError)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAFindingSurvivesJSON(t *testing.T) {
	finding := New(LocalSSD, Blocker, "It loses data.", "").WithRemedy("See %s.", Ours("status")).Accepted("--discard-local-ssd=true")
	stored, err := json.Marshal(finding)
	var read Finding
	if err := errors.Join(err, json.Unmarshal(stored, &read)); err != nil || !reflect.DeepEqual(read, finding) {
		t.Errorf("%s was read as %+v (%v)", stored, read, err)
	}
}

func TestAnOlderFormatSaysInWordsWhichFlagAccepted(t *testing.T) {
	const stored = `{"code": "local-ssd", "severity": "warning", "message": "m", "remedy": "Accepted with --allow-unchecked. More."}`
	var read Finding
	if err := json.Unmarshal([]byte(stored), &read); err != nil || read.AcceptedBy != "--allow-unchecked" || read.Remedy != "More." {
		t.Errorf("got %+v (%v)", read, err)
	}
}
