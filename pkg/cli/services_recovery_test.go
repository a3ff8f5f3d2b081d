package cli

import (
	"testing"
)

// This file has the cases that the chaos and the sweeps have found, in which a command takes up what an earlier one left.

func TestARecoveryIsNotMisledByTheLabelsOperation(t *testing.T) {
	play(t, declaredPair, func(s *stage) {
		s.do(0, moveDeclaredPair+" --out $DIR/plan")
		s.loseJournals()
		s.WithoutWrites(func() { s.do(0, "apply $DIR/plan --recover") })
	})
}
