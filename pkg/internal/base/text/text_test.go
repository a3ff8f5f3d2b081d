package text

import (
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/shell"
)

func TestDollars(t *testing.T) {
	for amount, want := range map[float64]string{0: "$0.00", 80.3: "$80.30", 134.32: "$134", 999.6: "$1,000", 1234567: "$1,234,567"} {
		if got := Dollars(amount); got != want {
			t.Errorf("%v is %s, want %s", amount, got, want)
		}
	}
}

func TestAShellSplitsACommandBackIntoItsWords(t *testing.T) {
	words := []string{"gcloud", "--discard-local-ssd=true", "a b", "it's", `"$HOME"`, "k=v w", "", "*", "~", "#x", "`id`", "a;b", "节点", "in", "=", "a\u200bb"}
	line := Command(words...)
	split, err := shell.Fields(line, func(string) string { return "expanded" })
	if err != nil || !slices.Equal(split, words) || !strings.HasPrefix(line, "gcloud --discard-local-ssd=true 'a b'") {
		t.Errorf("%s gives %q, %v", line, split, err)
	}
	if line := Command("a\nb\x1b"); line != `'a b\x1b'` {
		t.Errorf("control characters give %s", line)
	}
}

func TestWrapKeepsWordsAndCommandsWhole(t *testing.T) {
	got := Wrap("Finish it  with `soletenant resume 20270101`, or an-unbreakably-long-word too.", 16)
	want := []string{"Finish it with", "`soletenant resume 20270101`,", "or", "an-unbreakably-long-word", "too."}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestQuoteCutsBetweenCharacters(t *testing.T) {
	if got := Quote("a" + strings.Repeat("é", 50)); got != `"a`+strings.Repeat("é", 39)+`..."` {
		t.Errorf("got %s", got)
	}
}
