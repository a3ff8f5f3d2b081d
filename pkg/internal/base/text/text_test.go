package text

import "testing"

func TestDollars(t *testing.T) {
	for amount, want := range map[float64]string{0: "$0.00", 80.3: "$80.30", 134.32: "$134", 999.6: "$1,000", 1234567: "$1,234,567"} {
		if got := Dollars(amount); got != want {
			t.Errorf("%v is %s, want %s", amount, got, want)
		}
	}
}
