// Package billing adapts Google's cloudbilling/v1 client. It owns the reading of list prices, and their cache.
package billing

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/api/cloudbilling/v1"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
)

const (
	computeEngine = "services/6F81-5844-456A"
	largestPage   = 5000
	// patience bounds the whole read, since a move must not wait long for its price.
	patience = 45 * time.Second
)

// Fetch reads all of Compute Engine's SKUs, since the API has no filter.
func Fetch(ctx context.Context, endpoint string, connection *transport.Transport) (catalog.PriceList, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	api, err := cloudbilling.NewService(ctx,
		option.WithEndpoint(endpoint), option.WithHTTPClient(connection.HTTPClient()), option.WithLogger(transport.Silent))
	if err != nil {
		return nil, err
	}
	prices, request := catalog.PriceList{}, api.Services.Skus.List(computeEngine).PageSize(largestPage).CurrencyCode("USD")
	for {
		page, err := transport.Do(ctx, transport.Caller{Transport: connection}, transport.Call{Kind: transport.List}, request)
		if err != nil {
			return nil, err
		}
		for _, sku := range page.Skus {
			add(prices, sku)
		}
		if page.NextPageToken == "" {
			break
		}
		request = request.PageToken(page.NextPageToken)
	}
	if len(prices) == 0 {
		return nil, errors.New("it has no prices of vCPUs or memory")
	}
	return prices, nil
}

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
