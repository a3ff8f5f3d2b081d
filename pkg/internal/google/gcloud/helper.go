package gcloud

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/process"
)

const fetchTimeout = time.Minute

var errNoGcloud = errors.New("gcloud is not installed")

type helperReply struct {
	Credential struct {
		Token  string    `json:"access_token"`
		Expiry time.Time `json:"token_expiry"`
	}
	Configuration struct {
		Properties struct{ Core struct{ Account string } }
	}
}

// fromHelper asks gcloud for its account's token, which is how `gcloud auth
// login` alone is enough. gcloud does any impersonation itself.
func (c *Config) fromHelper(ctx context.Context, caller Caller) (*Credentials, error) {
	program, err := exec.LookPath("gcloud")
	if err != nil {
		return nil, errNoGcloud
	}
	args := []string{"config", "config-helper", "--format=json", "--quiet", "--configuration=" + c.name}
	if caller.Impersonate != "" {
		args = append(args, "--impersonate-service-account="+caller.Impersonate)
	}
	if caller.Account != "" {
		args = append(args, "--account="+caller.Account)
	}
	reply, err := runHelper(ctx, program, args, false)
	if err != nil {
		return nil, err
	}
	account := cmp.Or(caller.Account, reply.Configuration.Properties.Core.Account, c.Get(Account))
	if account != caller.Account {
		// Someone may switch accounts in another terminal during a run.
		args = append(args, "--account="+account)
	}
	credentials := newCredentials(cmp.Or(lastOfChain(caller.Impersonate), account), func(ctx context.Context, force bool) (token, error) {
		reply, err := runHelper(ctx, program, args, force)
		return token{reply.Credential.Token, reply.Credential.Expiry}, err
	})
	credentials.keep(token{reply.Credential.Token, reply.Credential.Expiry})
	return credentials, nil
}

func runHelper(ctx context.Context, program string, args []string, force bool) (reply helperReply, err error) {
	freshness := "--min-expiry=10m"
	if force {
		freshness = "--force-auth-refresh"
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var complaint bytes.Buffer
	command := process.Command(ctx, program, append(slices.Clip(args), freshness)...)
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		reason := strings.TrimSpace(complaint.String())
		if _, after, found := strings.Cut(reason, "ERROR: "); found {
			reason = after
		}
		reason, _, _ = strings.Cut(reason, "\n")
		return reply, fmt.Errorf("gcloud gave no credentials (%s). Run `gcloud auth login`", cmp.Or(reason, err.Error()))
	}
	if json.Unmarshal(output, &reply) != nil || reply.Credential.Token == "" {
		return reply, errors.New("gcloud gave no credentials. Run `gcloud auth login`")
	}
	return reply, nil
}
