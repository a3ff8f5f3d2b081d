// Package resourcemanager simulates the lists of the folders and projects that are directly beneath a parent.
package resourcemanager

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
	"github.com/soletenant/soletenant/pkg/internal/sim/query"
)

// Folder is a folder or an organisation, with the projects that are directly in it.
type Folder struct {
	// Name is "folders/N" or "organizations/N". Only a folder has a Parent.
	Name     string   `yaml:"name"`
	Parent   string   `yaml:"parent"`
	Projects []string `yaml:"projects"`
	// DeletedProjects are in the state DELETE_REQUESTED.
	DeletedProjects []string `yaml:"deletedProjects"`
	// Denied refuses both of its lists.
	Denied bool `yaml:"denied"`
}

type service struct {
	core    *core.Server
	folders []Folder
}

var parentName = regexp.MustCompile(`^(folders|organizations)/\d+$`)

// New adds Resource Manager to a server, and creates the folders' projects.
func New(server *core.Server, folders []Folder) error {
	for _, folder := range folders {
		if !parentName.MatchString(folder.Name) {
			return fmt.Errorf("the folder %q is not named folders/N or organizations/N", folder.Name)
		}
		for _, id := range folder.Projects {
			server.Zone(id, "")
		}
	}
	s := service{core: server, folders: folders}
	server.Register(core.API{Name: "resourcemanager", Title: "Cloud Resource Manager", Root: "/v3/", Routes: []core.Route{
		core.Get("projects.list", "/v3/projects", s.lister("projects", projectsIn)),
		core.Get("folders.list", "/v3/folders", s.lister("folders", s.foldersIn)),
	}})
	return nil
}

func projectsIn(parent Folder, showsDeleted bool) (projects []jsondoc.Object) {
	add := func(ids []string, state string) {
		for _, id := range ids {
			projects = append(projects, jsondoc.Object{
				"name": "projects/" + core.ProjectNumber(id), "projectId": id, "displayName": id, "parent": parent.Name, "state": state,
			})
		}
	}
	add(parent.Projects, "ACTIVE")
	if showsDeleted {
		add(parent.DeletedProjects, "DELETE_REQUESTED")
	}
	return projects
}

func (s service) foldersIn(parent Folder, _ bool) (folders []jsondoc.Object) {
	for _, folder := range s.folders {
		if folder.Parent == parent.Name {
			folders = append(folders, jsondoc.Object{
				"name": folder.Name, "displayName": folder.Name, "parent": parent.Name, "state": "ACTIVE",
			})
		}
	}
	return folders
}

// lister answers with one page of a parent's children.
func (s service) lister(field string, childrenOf func(parent Folder, showsDeleted bool) []jsondoc.Object) core.Handler {
	return func(r *core.Request) (any, error) {
		parent := r.Query.Get("parent")
		if !parentName.MatchString(parent) {
			return nil, query.Invalid("The parent must be folders/N or organizations/N.")
		}
		at := slices.IndexFunc(s.folders, func(folder Folder) bool { return folder.Name == parent })
		if at < 0 || s.folders[at].Denied {
			return nil, core.Refuse(http.StatusForbidden, "forbidden", "", "The caller does not have permission")
		}
		from, err := query.ReadToken[int](field+parent, s.core.Now(), r.Query.Get("pageToken"))
		if err != nil {
			return nil, err
		}
		children := childrenOf(s.folders[at], r.Query.Get("showDeleted") == "true")
		to, page := min(len(children), from+s.pageSize(r)), jsondoc.Object{}
		if from < to {
			page[field] = children[from:to]
		}
		if to < len(children) {
			page["nextPageToken"] = query.Token(field+parent, s.core.Now(), to)
		}
		return page, nil
	}
}

func (s service) pageSize(r *core.Request) int {
	// Google does not state its default or its limit.
	size := 100
	asked, _ := strconv.Atoi(r.Query.Get("pageSize"))
	for _, limit := range []int{asked, s.core.Behaviour.PageSize} {
		if limit > 0 {
			size = min(size, limit)
		}
	}
	return size
}
