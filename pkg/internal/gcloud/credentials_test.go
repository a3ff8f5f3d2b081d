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
		}
	}))
	defer server.Close()
	dir := t.TempDir()
	file, _ := json.Marshal(map[string]string{"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r", "token_uri": server.URL + "/token", "quota_project_id": "billed"})
	if err := os.WriteFile(filepath.Join(dir, "application_default_credentials.json"), file, 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"CLOUDSDK_CONFIG": dir, "CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS": server.URL}
	config, err := Load(func(name string) string { return env[name] }, "")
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
