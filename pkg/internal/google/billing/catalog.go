// Package billing adapts Google's cloudbilling/v1 client. It owns the reading of list prices, and their cache.
package billing

import (
	"context"
	"errors"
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
