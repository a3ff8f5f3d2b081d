package core_test

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestMain(m *testing.M) { simtest.Main(m) }
