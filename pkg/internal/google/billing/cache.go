package billing

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
)

// Cache keeps one endpoint's prices for a day. With no folder it keeps nothing.
type Cache struct{ Dir, Endpoint string }

const keptFor = 24 * time.Hour

type cached struct {
	Fetched time.Time         `json:"fetched"`
	Prices  catalog.PriceList `json:"prices"`
}

// path differs by endpoint, so that a simulator's prices are never shown for Google's.
func (c Cache) path() string {
	sum := sha256.Sum256([]byte(c.Endpoint))
	return filepath.Join(c.Dir, fmt.Sprintf("prices-%x.json", sum[:6]))
}

// Load is nil unless the prices are there, whole and fresh.
func (c Cache) Load() catalog.PriceList {
	var entry cached
	content, err := os.ReadFile(c.path())
	if c.Dir == "" || err != nil || json.Unmarshal(content, &entry) != nil || len(entry.Prices) == 0 {
		return nil
	}
	if age := time.Since(entry.Fetched); age < 0 || age >= keptFor {
		return nil
	}
	return entry.Prices
}

// Store ignores failure, and needs no lock: a file that is missing or torn only costs another read.
func (c Cache) Store(prices catalog.PriceList) {
	content, err := json.Marshal(cached{time.Now(), prices})
	if c.Dir != "" && err == nil && os.MkdirAll(c.Dir, 0o700) == nil {
		_ = os.WriteFile(c.path(), content, 0o600)
	}
}
