package plan

import "testing"

func TestTerraformBlock(t *testing.T) {
	for address, want := range map[string]string{
		`google_compute_instance.web`:                          `google_compute_instance.web`,
		`google_compute_instance.web[10]`:                      `google_compute_instance.web`,
		`module.site["a]\"b"].google_compute_instance.db["x"]`: `module.site.google_compute_instance.db`,
	} {
		if got := TerraformBlock(address); got != want {
			t.Errorf("%s is in block %s", address, got)
		}
	}
}
