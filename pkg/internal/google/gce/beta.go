package gce

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/google/apis"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file is about settings that only the beta API shows. An update or a copy that is made through v1 loses them.

// notSettings are the beta fields that are output only, or that repeat one of v1.
var notSettings = []string{
	"resourceStatus", "shieldedVmConfig", "shieldedVmIntegrityPolicy", "postKeyRevocationActionType", "disks.locked",
	"networkInterfaces.macAddress", "networkInterfaces.aliasIpRanges.effectiveSubnetworkRangeName",
	"networkInterfaces.aliasIpv6Ranges.effectiveSubnetworkRangeName",
}

func (c *Client) betaURL(link fleet.Link) string {
	return strings.TrimSuffix(strings.TrimSuffix(c.api.BasePath, "beta/"), "v1/") + "beta/" + string(link.Path())
}

// readBeta asks for the full view, since the basic one lacks partner metadata.
func (c *Client) readBeta(ctx context.Context, link fleet.Link, patience time.Duration) (json.RawMessage, error) {
	return c.WithPatience(patience).GetJSON(ctx, c.betaURL(link)+"?view=FULL")
}

// BetaSettings names those that a template has.
func (c *Client) BetaSettings(ctx context.Context, template *fleet.Template) ([]string, error) {
	const patience = 5 * time.Second
	body, err := c.readBeta(ctx, template.Link, patience)
	if err != nil {
		return nil, err
	}
	properties := func(template json.RawMessage) json.RawMessage {
		return []byte(gjson.GetBytes(template, "properties").Raw)
	}
	return rawjson.Extras(properties(body), properties(template.Body), notSettings...)
}

// briefPatience keeps an endpoint with no beta API from delaying each live move.
const briefPatience = 2 * time.Second

// lacksBeta reports whether an endpoint that is not Google's own turns out not to serve the beta API. It then has no such settings.
func (c *Client) lacksBeta(ctx context.Context, vm fleet.Ref, refusal error) bool {
	isUnknownPath := func(err error) bool {
		failure, hasFailed := errors.AsType[*fleet.CallError](err)
		return hasFailed && (failure.Status == http.StatusNotFound || failure.Status == http.StatusBadRequest)
	}
	if c.api.BasePath == apis.Compute.DefaultEndpoint || !isUnknownPath(refusal) {
		return false
	}
	// A proxy's page says so only if v1 is answered meanwhile.
	if _, err := c.VM(ctx, vm); err != nil {
		return false
	}
	_, err := c.readBeta(ctx, vm.InstanceLink(), briefPatience)
	return isUnknownPath(err)
}

// bodyWithBetaSettings is the VM's whole body, or nil if v1 has shown all of it.
func (c *Client) bodyWithBetaSettings(ctx context.Context, vm *fleet.VM) (json.RawMessage, error) {
	link := vm.InstanceLink()
	body, err := c.readBeta(ctx, link, briefPatience)
	if err != nil && c.lacksBeta(ctx, vm.Ref, err) {
		return nil, nil
	}
	if err != nil {
		body, err = c.readBeta(ctx, link, time.Minute)
	}
	if err != nil {
		return nil, &fleet.CallError{
			Class: fleet.ClassOf(err), Message: "a live move erases settings that only the beta API shows, and that could not be read: " + err.Error(),
		}
	}
	extras, err := rawjson.Extras(body, vm.Body, notSettings...)
	switch {
	case err != nil || len(extras) == 0:
		return nil, err
	case gjson.GetBytes(body, "fingerprint").Str != gjson.GetBytes(vm.Body, "fingerprint").Str:
		return nil, &fleet.CallError{Class: fleet.Stale, Message: "the VM changed while it was being read"}
	}
	return body, nil
}

func (c *Client) updateThroughBeta(ctx context.Context, vm fleet.Ref, body rawjson.Object, intent transport.Intent) (fleet.Operation, error) {
	query := url.Values{"minimalAction": {leastAction}, "mostDisruptiveAllowedAction": {mostAction}, "requestId": {intent.RequestID}}
	reply, err := c.PutJSON(ctx, intent, c.betaURL(vm.InstanceLink())+"?"+query.Encode(), body)
	if err != nil {
		return fleet.Operation{}, err
	}
	var operation compute.Operation
	if json.Unmarshal(reply, &operation) != nil {
		return fleet.Operation{}, &fleet.CallError{Class: fleet.NoAnswer, Message: "the reply is not an operation", MayHaveApplied: true}
	}
	return toOperation(vm.ZonePlace(), &operation), nil
}
