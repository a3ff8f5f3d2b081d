package workflow

import (
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// This file has the words of each consent's question.

// consent is one kind of loss, and the ways to accept it.
type consent struct {
	// flag is what the blockers name as removing them.
	flag     string
	question string
	ways     []answer
	// unless has the flags with which the user has decided this already. An answer would override them, for every VM.
	unless []string
	// mayBeBought is set if more nodes could spare the loss.
	mayBeBought bool
}

func way(label string, words ...string) answer { return answer{label: label, words: words} }

// onlyWay is a consent that its flag gives just as the blockers name it.
func onlyWay(flag, question, label string, unless ...string) consent {
	return consent{flag: flag, question: question, ways: []answer{way(label, strings.Fields(flag)...)}, unless: unless}
}

func (c consent) orPurchase() consent {
	c.mayBeBought = true
	return c
}

const machineSeries = "--machine-series"

// consents has those about a VM by itself first, since a VM takes no room until it has them.
var consents = []consent{
	{flag: machineSeries, question: "Should the machine type change?", unless: []string{machineSeries, "--machine-type"}},
	onlyWay("--maintenance-policy TERMINATE", "Should they stop during host maintenance?",
		"Set every selected VM to TERMINATE: about an hour down at each host maintenance", "--maintenance-policy"),
	onlyWay("--clear-min-cpu-platform", "Should the minimum CPU platform be cleared?", "Clear it: the VM gets its node's processor"),
	{flag: "--discard-local-ssd", question: "What should become of the data on local SSD?", unless: []string{"--discard-local-ssd"},
		ways: []answer{
			way("Have Google keep it (Preview; have a backup)", "--discard-local-ssd=false"),
			way("Lose it for good: no rollback brings it back", "--discard-local-ssd=true"),
		}},
	{flag: "--ephemeral-ip", question: "What should become of the external address?", unless: []string{"--ephemeral-ip"},
		ways: []answer{
			way("Keep it, as a static address that is billed until you release it", "--ephemeral-ip", "promote"),
			way("Lose it for good: the VM gets another", "--ephemeral-ip", "release"),
		}},
	onlyWay("--allow-stop service-owned", "Should a VM that another service manages be stopped?", "Stop it, whatever that service does"),
	onlyWay("--allow-stop own-vm", "Is that VM this very machine?", "No, the names match by chance: stop it"),
	onlyWay("--allow-stop service-outage", "May the service go down?", "Have it down while its last healthy member restarts"),
	onlyWay(diag.AllowUnchecked, "Should the move go ahead unchecked?", "Go ahead without any check that cannot be made"),
	onlyWay("--allow-license-move", "May your own licences change servers?",
		"Let them: each new server may need licences of its own").orPurchase(),
	onlyWay("--no-ha-spread", "May partners share a node?",
		"Let all partners of this move share: a node's failure takes them down together", "--ha-spread").orPurchase(),
	onlyWay("--ignore-stopped-vms", "May the move take room that others need to start?",
		"Take it: those may then fail to start").orPurchase(),
}
