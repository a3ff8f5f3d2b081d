package report

import (
	"cmp"
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file words how full nodes are, before and after a plan.

func nodeName(load plan.NodeLoad) string { return cmp.Or(load.Name, "(to be added)") }

func loadTable(loads []plan.NodeLoad) *table {
	t := &table{Columns: []column{{Name: "GROUP"}, {Name: "NODE"}, {Name: "vCPUs"}, {Name: "MEMORY (GB)"}}}
	for _, l := range loads {
		t.add(textCell(l.Group.Name), textCell(nodeName(l)),
			amountCell(describeLoad(l.Before.CPUs, l.After.CPUs, l.Size.CPUs), l.After.CPUs),
			amountCell(describeLoad(l.Before.MemoryMB/1024, l.After.MemoryMB/1024, l.Size.MemoryMB/1024), l.After.MemoryMB))
	}
	return t
}

func describeLoad(before, after, size int) string {
	if before == after {
		return fmt.Sprintf("%d of %d", after, size)
	}
	return fmt.Sprintf("%d → %d of %d", before, after, size)
}
