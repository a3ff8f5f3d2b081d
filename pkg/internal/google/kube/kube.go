// Package kube cordons and drains nodes with the user's own kubectl, so that
// their credentials and plugins apply and disruption budgets hold.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/process"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Runner runs kubectl, and returns its standard output.
type Runner func(ctx context.Context, args ...string) ([]byte, error)

// Installed runs the kubectl on the user's PATH.
func Installed(environ []string) Runner {
	return func(ctx context.Context, args ...string) ([]byte, error) {
		var complaint bytes.Buffer
		command := process.Command(ctx, "kubectl", args...)
		command.Env, command.Stderr = environ, &complaint
		output, err := command.Output()
		if err != nil {
			return nil, fmt.Errorf("kubectl: %s", text.Line(cmp.Or(lastLines(complaint.String()), err.Error())))
		}
		return output, nil
	}
}

// lastLines keeps the end of kubectl's complaints, which repeat while it retries.
func lastLines(s string) string {
	lines := slices.Compact(strings.Split(strings.TrimSpace(s), "\n"))
	return strings.Join(lines[max(0, len(lines)-5):], " ")
}

// Client is kubectl, held to one context.
type Client struct {
	Run Runner
	// Context is empty for the current one, until Confirm fixes it.
	Context string
}

func (c *Client) run(ctx context.Context, args ...string) ([]byte, error) {
	if c.Context != "" {
		args = append([]string{"--context=" + c.Context}, args...)
	}
	return c.Run(ctx, args...)
}

// readLimit bounds a read; kubectl itself would wait for ever.
const readLimit = 2 * time.Minute

func read[T any](ctx context.Context, c *Client, args ...string) (value T, err error) {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	output, err := c.run(ctx, append(args, "-o", "json")...)
	if err == nil && json.Unmarshal(output, &value) != nil {
		err = fmt.Errorf("kubectl %s did not print JSON", args[0])
	}
	return value, err
}

// Confirm returns an error unless the context is the cluster's. It then stays
// with that context, whatever becomes current later. vms name some of the
// cluster's nodes, by which it is recognised through a tunnel or a gateway.
func (c *Client) Confirm(ctx context.Context, cluster *fleet.Cluster, vms []string) error {
	config, err := read[struct {
		Current  string `json:"current-context"`
		Clusters []struct {
			Cluster struct {
				Server string
				CA     string `json:"certificate-authority-data"`
			}
		}
	}](ctx, c, "config", "view", "--minify", "--flatten")
	if err != nil {
		return err
	}
	if len(config.Clusters) == 0 {
		return fmt.Errorf("kubectl has no context")
	}
	c.Context = cmp.Or(c.Context, config.Current)
	own := config.Clusters[0].Cluster
	server, err := url.Parse(own.Server)
	if err != nil {
		server = &url.URL{}
	}
	if own.CA != "" && own.CA == cluster.CACertificate {
		return nil
	}
	indirect := strings.Contains(server.Host, "connectgateway.googleapis.com")
	for _, endpoint := range cluster.Endpoints {
		endpoint = strings.TrimPrefix(endpoint, "https://")
		if endpoint == "" {
			continue
		}
		// Private addresses repeat between networks, so alone they prove nothing.
		if (server.Host == endpoint || server.Host == endpoint+":443") && !net.ParseIP(server.Hostname()).IsPrivate() {
			return nil
		}
		indirect = indirect || server.Hostname() == endpoint || server.Host == endpoint
	}
	if indirect {
		nodes, err := c.listNodes(ctx, fleet.PoolLabel)
		if err != nil || slices.ContainsFunc(nodes, func(n fleet.KubeNode) bool { return slices.Contains(vms, n.Name) }) {
			return err
		}
	}
	return fmt.Errorf("kubectl's context %s is for %s, which is not this cluster", c.Context, server.Host)
}

func (c *Client) listNodes(ctx context.Context, selector string) ([]fleet.KubeNode, error) {
	list, err := read[struct {
		Items []struct {
			Metadata struct{ Name string }
			Spec     struct{ Unschedulable bool }
			Status   struct {
				Conditions []struct{ Type, Status string }
			}
		}
	}](ctx, c, "get", "nodes", "-l", selector)
	nodes := make([]fleet.KubeNode, len(list.Items))
	for i, item := range list.Items {
		unready := slices.ContainsFunc(item.Status.Conditions, func(c struct{ Type, Status string }) bool { return c.Type == "Ready" && c.Status != "True" })
		nodes[i] = fleet.KubeNode{Name: item.Metadata.Name, Cordoned: item.Spec.Unschedulable, Ready: !unready}
	}
	return nodes, err
}

type owner struct {
	Kind       string
	Controller bool
}

type pod struct {
	Metadata struct {
		Namespace, Name string
		Annotations     map[string]string
		OwnerReferences []owner
	}
	Spec struct {
		NodeName     string
		NodeSelector map[string]string
		Affinity     struct {
			NodeAffinity struct {
				Required struct {
					NodeSelectorTerms []struct {
						MatchExpressions []struct {
							Key, Operator string
							Values        []string
						}
					}
				} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
			}
		}
	}
	Status struct{ Phase string }
}

// workload leaves out what a drain does: finished, static and DaemonSet Pods.
func (p pod) workload() bool {
	_, static := p.Metadata.Annotations["kubernetes.io/config.mirror"]
	daemon := slices.ContainsFunc(p.Metadata.OwnerReferences, func(o owner) bool { return o.Kind == "DaemonSet" })
	return !static && !daemon && p.Status.Phase != "Succeeded" && p.Status.Phase != "Failed"
}

func (p pod) bare() bool {
	return !slices.ContainsFunc(p.Metadata.OwnerReferences, func(o owner) bool { return o.Controller })
}

func (p pod) pinnedTo(pool string) bool {
	terms := p.Spec.Affinity.NodeAffinity.Required.NodeSelectorTerms
	pinned := 0
	for _, term := range terms {
		for _, e := range term.MatchExpressions {
			if e.Key == fleet.PoolLabel && e.Operator == "In" && slices.Equal(e.Values, []string{pool}) {
				pinned++
				break
			}
		}
	}
	return p.Spec.NodeSelector[fleet.PoolLabel] == pool || pinned > 0 && pinned == len(terms)
}

// Nodes lists a pool's nodes, with their workloads.
func (c *Client) Nodes(ctx context.Context, pool string) ([]fleet.KubeNode, error) {
	nodes, err := c.listNodes(ctx, fleet.PoolLabel+"="+pool)
	if err != nil || len(nodes) == 0 {
		return nil, err
	}
	pods, err := read[struct{ Items []pod }](ctx, c, "get", "pods", "--all-namespaces")
	for _, p := range pods.Items {
		if at := slices.IndexFunc(nodes, func(n fleet.KubeNode) bool { return n.Name == p.Spec.NodeName }); at >= 0 && p.workload() {
			nodes[at].Pods = append(nodes[at].Pods, fleet.Pod{Name: p.Metadata.Namespace + "/" + p.Metadata.Name, Bare: p.bare(), Pinned: p.pinnedTo(pool)})
		}
	}
	return nodes, err
}

// SetCordon cordons or uncordons nodes.
func (c *Client) SetCordon(ctx context.Context, nodes []string, cordoned bool) error {
	verb := "uncordon"
	if cordoned {
		verb = "cordon"
	}
	_, err := c.run(ctx, append([]string{verb}, nodes...)...)
	return err
}

// Drain evicts a node's workloads, giving up after the limit.
func (c *Client) Drain(ctx context.Context, node string, limit time.Duration) error {
	_, err := c.run(ctx, slices.Concat([]string{"drain", node}, fleet.DrainFlags, []string{"--timeout=" + limit.String()})...)
	return err
}
