package gcloud

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

type token struct {
	value string
	// expiry is zero if it is not known.
	expiry time.Time
}

// source fetches a token. force asks for a new one even if its own cache has one.
type source func(ctx context.Context, force bool) (token, error)

// Credentials keep one access token fresh. They are safe for concurrent use.
type Credentials struct {
	// Identity is who the calls are made as, where that is known.
	Identity string
	// QuotaProject is the one that the credentials file names, if any.
	QuotaProject string

	fetch source
	fixed bool
	// turn is held while fetching, so that many callers start one gcloud.
	turn *semaphore.Weighted
	// renewed, which the turn guards, is when EnsureValidFor last got a token.
	renewed time.Time

	mu      sync.Mutex
	current token
	renewAt time.Time
	refused bool
}

func newCredentials(identity string, fetch source) *Credentials {
	return &Credentials{Identity: identity, fetch: fetch, turn: semaphore.NewWeighted(1)}
}

// renewEarly leaves time for a slow request to arrive before its token expires.
const renewEarly = 3 * time.Minute

// Token returns a token, renewing it shortly before it expires.
func (c *Credentials) Token(ctx context.Context) (string, error) {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer c.turn.Release(1)
	c.mu.Lock()
	current, refused, due := c.current, c.refused, !c.renewAt.IsZero() && !time.Now().Before(c.renewAt)
	c.mu.Unlock()
	if current.value != "" && !refused && !due {
		return current.value, nil
	}
	fresh, err := c.fetch(ctx, refused)
	if err != nil {
		if refused || !time.Now().Before(current.expiry) {
			return "", err
		}
		fresh = current
	}
	c.keep(fresh)
	return fresh.value, nil
}

// EnsureValidFor renews a token that would expire within the time, and returns the error if it cannot. What is
// left of the old one still serves for calls, so that VMs which are down can be brought up.
func (c *Credentials) EnsureValidFor(ctx context.Context, needed time.Duration) error {
	// Where no token lasts that long, a renewal that has just worked is all the proof that there can be.
	const proofLasts = 5 * time.Second
	if c.lasts(needed) {
		return nil
	}
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	if c.lasts(needed) || time.Since(c.renewed) < proofLasts {
		return nil
	}
	fresh, err := c.fetch(ctx, true)
	if err == nil {
		c.keep(fresh)
		c.renewed = time.Now()
	}
	return err
}

func (c *Credentials) lasts(needed time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current.expiry.IsZero() || time.Until(c.current.expiry) > needed
}

func (c *Credentials) keep(fresh token) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current, c.refused, c.renewAt = fresh, false, time.Time{}
	if !fresh.expiry.IsZero() {
		c.renewAt = fresh.expiry.Add(-min(renewEarly, time.Until(fresh.expiry)/2))
	}
}

// Refused drops a token that the server turned down, and reports whether another
// could be had.
func (c *Credentials) Refused(value string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refused = c.refused || value == c.current.value
	return !c.fixed
}
