package gcloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

func TestTokensAreRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches, broken := 0, false
		credentials := newCredentials("", func(_ context.Context, force bool) (token, error) {
			if broken {
				return token{}, errors.New("signed out")
			}
			fetches++
			return token{fmt.Sprint(fetches, force), time.Now().Add(time.Hour)}, nil
		})
		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			if got, _ := credentials.Token(t.Context()); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		expect(0, "1 false")
		expect(50*time.Minute, "1 false")
		expect(8*time.Minute, "2 false")
		credentials.Refused("1 false")
		expect(0, "2 false")
		credentials.Refused("2 false")
		expect(0, "3 true")
		broken = true
		expect(58*time.Minute, "3 true")
		expect(3*time.Minute, "")
	})
}

func TestDefaultCredentialsImpersonate(t *testing.T) {
	// With no gcloud to be found, the file under CLOUDSDK_CONFIG is next.
	t.Setenv("PATH", t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/token":
			_, _ = io.WriteString(w, `{"access_token": "base", "expires_in": 3600}`)
		case r.URL.Path == "/v1/projects/-/serviceAccounts/last@p.example:generateAccessToken" && r.Header.Get("Authorization") == "Bearer base" && strings.Contains(string(body), "first@p.example"):
			_, _ = io.WriteString(w, `{"accessToken": "impersonated", "expireTime": "2999-01-01T00:00:00Z"}`)
		default:
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, `{"error": {"code": 403, "message": "denied"}}`)
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	file, _ := json.Marshal(map[string]string{"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r", "token_uri": server.URL + "/token", "quota_project_id": "billed"})
	if err := os.WriteFile(filepath.Join(dir, "application_default_credentials.json"), file, 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"CLOUDSDK_CONFIG": dir, "CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS": server.URL}
	config, err := Load(environmentOf(env), "")
	if err != nil {
		t.Fatal(err)
	}
	for chain, want := range map[string]string{"": "base  billed", "first@p.example,last@p.example": "impersonated last@p.example ", "denied@p.example": "serviceAccountTokenCreator"} {
		credentials, err := config.Credentials(t.Context(), Caller{Impersonate: chain}, http.DefaultTransport)
		got := fmt.Sprint(err)
		if err == nil {
			value, _ := credentials.Token(t.Context())
			got = value + " " + credentials.Identity + " " + credentials.QuotaProject
		}
		if !strings.Contains(got, want) {
			t.Errorf("as %q: got %q, want %q", chain, got, want)
		}
	}
}

func environmentOf(variables map[string]string) Environment {
	return func(name string) (string, bool) {
		value, isSet := variables[name]
		return value, isSet
	}
}

func TestATokenThatWouldNotLastIsRenewedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failure error
		credentials := newCredentials("", func(context.Context, bool) (token, error) {
			return token{time.Now().Format("15:04"), time.Now().Add(time.Hour)}, failure
		})
		first, _ := credentials.Token(t.Context())
		time.Sleep(55 * time.Minute)
		failure = errors.New("signed out")
		if err := credentials.EnsureValidFor(t.Context(), 4*time.Minute); err != nil {
			t.Errorf("it lasts, and yet: %v", err)
		}
		if err := credentials.EnsureValidFor(t.Context(), 10*time.Minute); !errors.Is(err, failure) {
			t.Errorf("it does not last, and yet: %v", err)
		}
		if left, err := credentials.Token(t.Context()); left != first || err != nil {
			t.Errorf("what is left of the token does not serve: %q, %v", left, err)
		}
		failure = nil
		if err := credentials.EnsureValidFor(t.Context(), 10*time.Minute); err != nil || !credentials.lasts(59*time.Minute) {
			t.Errorf("it was not renewed: %v", err)
		}
	})
}

func TestAnEmptyVariableHidesTheConfiguration(t *testing.T) {
	dir := t.TempDir()
	file := "[core]\nproject = configured\n[auth]\nimpersonate_service_account = robot@example.com\n"
	if err := os.CopyFS(dir, fstest.MapFS{"configurations/config_default": {Data: []byte(file)}}); err != nil {
		t.Fatal(err)
	}
	config, err := Load(environmentOf(map[string]string{"CLOUDSDK_CONFIG": dir, Impersonate.Variable(): ""}), "")
	if err != nil || config.Get(Impersonate) != "" || config.Get(Project) != "configured" {
		t.Errorf("got %q and %q, %v", config.Get(Impersonate), config.Get(Project), err)
	}
}
