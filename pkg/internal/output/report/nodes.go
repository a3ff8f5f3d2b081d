package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

type groupUse struct {
	fleet.Ref
	NodeType   string            `json:"nodeType"`
	Policy     fleet.GroupPolicy `json:"maintenancePolicy"`
	Overcommit bool              `json:"overcommit"`
	MaxNodes   int               `json:"maxNodes,omitempty"`
	Holdback   int               `json:"holdback"`
	Labels     map[string]string `json:"labels,omitempty"`
	Nodes      []nodeUse         `json:"nodes"`
	Unchecked  string            `json:"unchecked,omitempty"`
	// Surplus is how many nodes consolidating would empty, at the least.
	Surplus int `json:"surplusNodes"`

	labels string
}

type nodeUse struct {
	Name     string `json:"name"`
	Status   string `json:"status"`
	ServerID string `json:"serverId,omitempty"`
	// Cores is 0 for a node type that Google's table does not have.
	Cores     int         `json:"physicalCores,omitempty"`
	Size      fleet.Shape `json:"size"`
	Used      fleet.Shape `json:"used"`
	Free      fleet.Shape `json:"free"`
	Residents []fleet.Ref `json:"instances"`
}

// names gives the residents as arguments: by name alone where that means the same VM to someone whose project is given.
func (n nodeUse) names(group fleet.Ref, project string) (names []string) {
	for _, resident := range n.Residents {
		if resident.Project == group.Project && resident.Project == project {
			names = append(names, resident.Name)
		} else {
			names = append(names, string(resident.InstanceLink()))
		}
	}
	return names
}

func useOf(g *fleet.NodeGroup) groupUse {
	use := groupUse{Ref: g.Ref, NodeType: g.NodeType, Policy: g.Policy, Overcommit: g.Overcommit, MaxNodes: g.MaxNodes,
		Holdback: g.Policy.Holdback(len(g.Nodes)), Labels: g.Labels, Nodes: []nodeUse{}, labels: g.DescribeLabels()}
	if g.CapacityUnknown != nil {
		use.Unchecked = g.CapacityUnknown.Error()
	}
	for _, node := range g.Nodes {
		n := nodeUse{Name: node.Name, Status: node.Status, ServerID: node.ServerID, Size: g.Size, Used: node.Used(), Residents: []fleet.Ref{}}
		n.Cores, n.Free = catalog.PhysicalCores(g.NodeType), g.Size.Minus(n.Used).Max(fleet.Shape{})
		for _, resident := range node.Occupants() {
			if resident.Name != "" {
				n.Residents = append(n.Residents, resident.Ref)
			}
		}
		use.Nodes = append(use.Nodes, n)
	}
	return use
}

// Nodes reports node groups and the room left on each node. project is the caller's, and surplus what consolidating would empty.
func Nodes(groups []*fleet.NodeGroup, project string, surplus map[fleet.Ref]int) *Document {
	uses := make([]groupUse, len(groups))
	for i, g := range groups {
		uses[i] = useOf(g)
		uses[i].Surplus = surplus[g.Ref]
	}
	return &Document{
		title: "Sole-tenant nodes", event: "nodes", rows: rowSource{lists: []string{"nodeGroups"}, fields: fieldsOf[groupUse]()},
		data: marshal(struct {
			SchemaVersion int        `json:"schemaVersion"`
			NodeGroups    []groupUse `json:"nodeGroups"`
		}{SchemaVersion, uses}),
		records: func() [][]string {
			records := [][]string{{
				"project", "zone", "node_group", "node", "node_type", "status", "server_id",
				"used_cpus", "free_cpus", "used_memory_mb", "free_memory_mb", "instances", "physical_cores",
			}}
			for _, g := range uses {
				for _, n := range g.Nodes {
					records = append(records, []string{g.Project, g.Zone, g.Name, n.Name, g.NodeType, n.Status, n.ServerID,
						strconv.Itoa(n.Used.CPUs), strconv.Itoa(n.Free.CPUs), strconv.Itoa(n.Used.MemoryMB), strconv.Itoa(n.Free.MemoryMB),
						strings.Join(n.names(g.Ref, project), " "), numberCellIfKnown(n.Cores).Text})
				}
			}
			return records
		},
		sections: func(review bool) (sections []section) {
			for _, g := range uses {
				sections = append(sections, g.section(review), g.advice())
			}
			if len(sections) == 0 {
				return []section{{Text: []string{"No node group was found. `soletenant size --all` says which to create."}}}
			}
			return sections
		},
	}
}

// usage is a bar and its figures, in units of the given size.
func usage(used, whole, unit int) cell {
	const length = 10
	filled := max(0, min(length, (used*length+whole-1)/max(1, whole)))
	return amountCell(fmt.Sprintf("[%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat(".", length-filled), used/unit, whole/unit), used)
}

func (g groupUse) section(withServers bool) section {
	traits := []string{g.Zone, text.Count(len(g.Nodes), g.NodeType+" node"), "policy " + string(g.Policy)}
	if cores := catalog.PhysicalCores(g.NodeType); cores > 0 {
		traits = append(traits, fmt.Sprintf("%d physical cores a node and %d in all", cores, cores*len(g.Nodes)))
	}
	if g.Overcommit {
		traits = append(traits, "overcommit")
	}
	if g.labels != "" {
		traits = append(traits, "labels "+g.labels)
	}
	if g.MaxNodes > 0 {
		traits = append(traits, fmt.Sprintf("autoscales to %d", g.MaxNodes))
	}
	if g.Holdback > 0 {
		traits = append(traits, fmt.Sprintf("%d held back empty", g.Holdback))
	}
	s := section{Heading: g.Name, Facts: []fact{{"Group " + g.Name, strings.Join(traits, ", ")}},
		Table: &table{Columns: []column{
			{Name: "NODE"}, {Name: "vCPUs", IsReadDown: true}, {Name: "MEMORY (GB)", IsReadDown: true},
			{Name: "VMs", Spare: true}, {Name: "ROOM LEFT"},
		}}}
	if withServers {
		s.Table.Columns = append(s.Table.Columns, column{Name: "CORES"}, column{Name: "SERVER ID"})
	}
	for _, n := range g.Nodes {
		left := fmt.Sprintf("%s, %s", text.Count(n.Free.CPUs, "vCPU"), text.GB(n.Free.MemoryMB))
		if n.Size.GPUs > 0 {
			left += ", " + text.Count(n.Free.GPUs, "GPU")
		}
		if n.Status != "READY" {
			left = n.Status
		}
		row := []cell{
			textCell(n.Name), usage(n.Used.CPUs, n.Size.CPUs, 1), usage(n.Used.MemoryMB, n.Size.MemoryMB, 1024),
			numberCell(n.Used.VMs), amountCell(left, n.Free.CPUs), numberCellIfKnown(n.Cores), textCell(n.ServerID),
		}
		s.Table.add(row[:len(s.Table.Columns)]...)
		if len(n.Residents) > 0 {
			s.Text = append(s.Text, "On "+n.Name+": "+strings.Join(n.names(g.Ref, g.Project), ", "))
		}
		s.Nodes = append(s.Nodes, plan.NodeLoad{Group: g.Ref, Name: n.Name, Size: n.Size, Before: n.Used, After: n.Used})
	}
	if g.Unchecked != "" {
		s.Text = append(s.Text, "Its room could not be read in full ("+fleet.RoleNodeViewer+" grants the reads): "+g.Unchecked)
	}
	return s
}

func (g groupUse) advice() section {
	if g.Surplus == 0 {
		return section{}
	}
	return section{
		Text: []string{fmt.Sprintf("Consolidating group %s would save %s. "+
			"To see how, and what that is worth (add --ha-group-label if it has replicas):", g.Name, text.Count(g.Surplus, "node"))},
		// In two lines, it fits 80 columns.
		Commands: []string{
			text.Command("soletenant", "nodes", "consolidate", "--node-group", g.Name, "--dry-run") + ` \`,
			"  " + text.Command("--project", g.Project, "--zone", g.Zone),
		},
	}
}
