package gcloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

const cloudPlatformScope = "https://www.googleapis.com/auth/cloud-platform"

// ErrNoCredentials is returned when no source has any.
var ErrNoCredentials = errors.New("no credentials found. Run `gcloud auth login`, or set GOOGLE_APPLICATION_CREDENTIALS to a key file")

// Caller says as whom to call. Both fields may be empty.
type Caller struct {
	// Account is one that gcloud is signed in to.
	Account string
	// Impersonate is a service account, or a delegation chain ending in one.
	Impersonate string
}

// Credentials finds credentials in gcloud's order: an access token, a token file,
// a credential file, gcloud's signed-in account, and then Application Default Credentials.
func (c *Config) Credentials(ctx context.Context, caller Caller, transport http.RoundTripper) (*Credentials, error) {
	credentials, impersonated, err := c.baseCredentials(ctx, caller, transport)
	if err != nil {
		return nil, err
	}
	if caller.Impersonate != "" && !impersonated {
		if credentials, err = c.impersonated(credentials, caller.Impersonate, transport); err != nil {
			return nil, err
		}
	}
	_, err = credentials.Token(ctx)
	return credentials, err
}

// OverridesAccount names the property that gives credentials whatever the account; "" if none is set.
func (c *Config) OverridesAccount() Property {
	for _, property := range []Property{accessToken, tokenFile, credentialFile} {
		if c.Get(property) != "" {
			return property
		}
	}
	return ""
}

func (c *Config) baseCredentials(
	ctx context.Context, caller Caller, transport http.RoundTripper,
) (credentials *Credentials, impersonated bool, err error) {
	if value := c.Get(accessToken); value != "" {
		credentials = newCredentials("", func(context.Context, bool) (token, error) { return token{value: value}, nil })
		credentials.fixed = true
		return credentials, false, nil
	}
	if path := c.Get(tokenFile); path != "" {
		return newCredentials("", func(context.Context, bool) (token, error) { return readToken(path) }), false, nil
	}
	if path := c.Get(credentialFile); path != "" {
		credentials, err = fromFile(ctx, path, transport)
		return credentials, false, err
	}
	credentials, helperErr := c.fromHelper(ctx, caller)
	if helperErr == nil {
		return credentials, true, nil
	}
	// Falling back would run as someone other than the account that the user chose.
	switch installed := !errors.Is(helperErr, errNoGcloud); {
	case caller.Account != "" && !installed:
		return nil, false, diag.BadInput("--account names one of gcloud's accounts, and gcloud is not on PATH. Install it, or leave the flag out.")
	case cmp.Or(caller.Account, c.Get(Account)) != "" && installed:
		return nil, false, helperErr
	}
	credentials, err = c.applicationDefault(ctx, transport)
	return credentials, false, err
}

// readToken is called again after a refusal, so another process can renew the file.
func readToken(path string) (token, error) {
	content, err := os.ReadFile(path)
	value := strings.TrimSpace(string(content))
	if err == nil && value == "" {
		err = fmt.Errorf("%s is empty", path)
	}
	if err != nil {
		return token{}, fmt.Errorf("cannot read credentials from %s: %w", tokenFile, err)
	}
	return token{value: value}, nil
}

func (c *Config) applicationDefault(ctx context.Context, transport http.RoundTripper) (*Credentials, error) {
	if path := c.env.Get("GOOGLE_APPLICATION_CREDENTIALS"); path != "" {
		return fromFile(ctx, path, transport)
	}
	// The library does not know that CLOUDSDK_CONFIG moves this file.
	path := filepath.Join(c.dir, "application_default_credentials.json")
	if _, err := os.Stat(path); err == nil {
		return fromFile(ctx, path, transport)
	}
	credentials := fromLibrary(ctx, "", transport, func(ctx context.Context) (*google.Credentials, error) {
		return google.FindDefaultCredentials(ctx, cloudPlatformScope)
	})
	if _, err := credentials.Token(ctx); err != nil {
		return nil, ErrNoCredentials
	}
	return credentials, nil
}

func fromFile(ctx context.Context, path string, transport http.RoundTripper) (*Credentials, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read credentials: %w", err)
	}
	var file struct {
		Type         google.CredentialsType `json:"type"`
		Email        string                 `json:"client_email"`
		Account      string                 `json:"account"`
		QuotaProject string                 `json:"quota_project_id"`
		Universe     string                 `json:"universe_domain"`
	}
	if json.Unmarshal(content, &file) != nil || file.Type == "" {
		return nil, fmt.Errorf("%s is not a Google credentials file. Run `gcloud auth login`, or name another", path)
	}
	if err := checkUniverse("the universe_domain of "+path, file.Universe); err != nil {
		return nil, err
	}
	credentials := fromLibrary(ctx, cmp.Or(file.Email, file.Account), transport, func(ctx context.Context) (*google.Credentials, error) {
		return google.CredentialsFromJSONWithType(ctx, content, file.Type, cloudPlatformScope)
	})
	credentials.QuotaProject = file.QuotaProject
	return credentials, nil
}

// fromLibrary loads afresh for each token, since the library's cache cannot be
// told that a token was refused.
func fromLibrary(
	ctx context.Context, identity string, transport http.RoundTripper, load func(context.Context) (*google.Credentials, error),
) *Credentials {
	client := &http.Client{Transport: transport, Timeout: fetchTimeout}
	return newCredentials(identity, func(context.Context, bool) (token, error) {
		loaded, err := load(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, client))
		if err != nil {
			return token{}, fmt.Errorf("cannot load credentials: %w", err)
		}
		fresh, err := loaded.TokenSource.Token()
		if err != nil {
			return token{}, fmt.Errorf("cannot get a token for your credentials: %w", err)
		}
		return token{fresh.AccessToken, fresh.Expiry}, nil
	})
}
