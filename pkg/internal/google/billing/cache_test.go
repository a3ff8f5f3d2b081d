package billing

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/apis"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
)

func TestCacheKeepsOneEndpointsPricesForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache := Cache{Dir: t.TempDir(), Endpoint: apis.CloudBilling.DefaultEndpoint}
		prices := catalog.PriceList{"us-central1": {"n2": {catalog.Predefined: {CPU: 1}}}}
		cache.Store(prices)
		time.Sleep(23 * time.Hour)
		if cache.Load()["us-central1"]["n2"][catalog.Predefined].CPU != 1 {
			t.Error("the prices were lost within the day")
		}
		if (Cache{Dir: cache.Dir, Endpoint: "http://localhost/"}).Load() != nil {
			t.Error("another endpoint got them")
		}
		if time.Sleep(time.Hour); cache.Load() != nil {
			t.Error("they outlived the day")
		}
		cache.Store(prices)
		if err := os.Truncate(cache.path(), 60); err != nil || cache.Load() != nil {
			t.Errorf("a torn file was used, or could not be made: %v", err)
		}
	})
}
