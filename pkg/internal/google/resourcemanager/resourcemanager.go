// Package resourcemanager lists what is directly beneath a folder or an organisation.
package resourcemanager

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// CallsPerMinute is Google's quota for these lists.
const CallsPerMinute = 600

// Client is safe for concurrent use.
type Client struct {
	transport.Caller
	Endpoint string
}

// child is a project or a folder. Name is "projects/NUMBER" or "folders/NUMBER".
type child struct{ Name, ProjectID, State string }

// Projects lists the active ones. Google's search would take fewer calls, but it lags, and leaves out what is denied without a sign.
func (c Client) Projects(ctx context.Context, parent fleet.Parent) (projects []fleet.Project, err error) {
	children, err := c.activeChildren(ctx, "projects", parent)
	for _, project := range children {
		projects = append(projects, fleet.Project{ID: project.ProjectID, Number: fleet.Link(project.Name).Name()})
	}
	return projects, err
}

// Folders lists the active ones.
func (c Client) Folders(ctx context.Context, parent fleet.Parent) (folders []fleet.Parent, err error) {
	children, err := c.activeChildren(ctx, "folders", parent)
	for _, folder := range children {
		folders = append(folders, fleet.Parent(folder.Name))
	}
	return folders, err
}

func (c Client) activeChildren(ctx context.Context, kind string, parent fleet.Parent) (active []child, err error) {
	query := url.Values{"parent": {string(parent)}, "pageSize": {"500"}}
	for {
		reply, err := c.ListJSON(ctx, c.Endpoint+"v3/"+kind+"?"+query.Encode(), nil, kind)
		if err != nil {
			return nil, err
		}
		var page struct {
			Projects, Folders []child
			NextPageToken     string
		}
		if err := json.Unmarshal(reply, &page); err != nil {
			return nil, fmt.Errorf("a reply of Resource Manager could not be read: %w", err)
		}
		for _, one := range append(page.Projects, page.Folders...) {
			if one.State != "DELETE_REQUESTED" {
				active = append(active, one)
			}
		}
		// A short or empty page may still have a token.
		if page.NextPageToken == "" {
			return active, nil
		}
		query.Set("pageToken", page.NextPageToken)
	}
}
