package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func TestApplyRunsOnlyWhatWasApproved(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 7}]", func(s *stage) {
		digest := s.do(0, "plan --all --node-group prod --skip-blocked --ephemeral-ip release --out $DIR/plan").Report(t).Digest
		s.Must(s.AddVM(compute.VM{Name: "newcomer"}))
		s.Must(s.EditVM(testbed.Key("vm-1"), `{"labels":{"harmless":"yes"},"scheduling":{"automaticRestart":false}}`))
		s.Must(s.RecreateVM(testbed.Key("vm-2")))
		s.Must(s.StopVM(testbed.Key("vm-3")))
		s.Must(s.DeleteVM(testbed.Key("vm-4")))
		s.do(0, "migrate vm-5 --node-group prod")
		s.do(0, "migrate vm-6 --node prod-2")
		s.Must(s.EditVM(testbed.Key("vm-7"), `{"networkInterfaces":[{"name":"nic0","accessConfigs":[{"natIP":"203.0.113.7"}]}]}`))

		s.do(2, "apply $DIR/plan --expect-digest sha256:0000").Says("not the plan that was approved")
		s.do(2, "apply $DIR/plan --project other")
		r := s.do(0, "apply $DIR/plan --expect-digest "+digest).
			Gave("vm-1=moved vm-2=blocked vm-3=blocked vm-4=blocked vm-5=unchanged vm-6=blocked vm-7=blocked").
			Found("vm-2", "drift").Found("vm-3", "drift").Found("vm-4", "not-found").Found("vm-6", "drift").Found("vm-7", "ephemeral-ip")
		if s.Wrote("newcomer", ""); r.Report(t).Digest != digest {
			t.Errorf("the run shows digest %s, not %s", r.Report(t).Digest, digest)
		}
	})
}

func TestDamagedPlansAreRefused(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm}]", func(s *stage) {
		digest := s.do(0, "plan vm --node-group prod --out $DIR/plan").Report(t).Digest
		whole := s.read("plan")
		for says, content := range map[string]string{
			"truncated":  whole[:len(whole)/2],
			"edited":     strings.Replace(whole, `"canary": 1`, `"canary": 0`, 1),
			"newer":      strings.Replace(whole, `"schemaVersion": 3`, `"schemaVersion": 4`, 1),
			"twice":      strings.Replace(whole, `"after": {`, `"after": {"minNodeCpus": 2}, "after": {`, 1),
			"not a plan": `{"instances": []}`,
		} {
			s.write("other", content)
			s.do(2, "apply $DIR/other").Says(says)
			s.do(2, "apply $DIR/other --expect-digest "+digest).Says(says)
		}
		s.Wrote("", "")
		var values map[string]json.RawMessage
		s.Must(json.Unmarshal([]byte(whole), &values))
		sorted, err := json.MarshalIndent(values, "", "\t")
		s.Must(err)
		s.write("reformatted", "\uFEFF"+strings.ReplaceAll(string(sorted), "\n", "\r\n"))
		s.do(0, "apply $DIR/reformatted").Gave("vm=moved")
	})
}

func TestRollbackDoesNotOverwrite(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 4}]", func(s *stage) {
		id := s.do(0, "migrate --all --node-group prod").Report(t).RunID
		s.do(0, "migrate vm-1 --min-node-cpu 2")
		s.Must(s.StopVM(testbed.Key("vm-2")))
		s.Must(s.EditVM(testbed.Key("vm-3"), `{"scheduling":{"onHostMaintenance":"TERMINATE"}}`))
		s.do(4, "verify "+id).Found("vm-1", "drift").Found("vm-2", "drift").Found("vm-4", "")
		s.do(2, "rollback "+id+" --only vm-9")
		s.do(3, "rollback "+id).Gave("vm-1=blocked vm-2=offline vm-3=restart vm-4=restart").Found("vm-4", "shared-hosts?")
		s.do(0, "rollback "+id+" --skip-blocked").Gave("vm-1=blocked vm-2=rolled-back vm-3=rolled-back vm-4=rolled-back")
		s.Is("vm-1", "RUNNING prod min 2")
		if s.Is("vm-2", "TERMINATED"); s.Named("vm-3").OnHostMaintenance != compute.Terminate {
			t.Error("someone's maintenance policy was overwritten")
		}
	})
}

func TestDamagedJournal(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
		s.leaveAt(core.After, "instances.stop", "b")
		s.do(5, "migrate a b --node-group prod")
		name := strings.TrimPrefix(s.journalPath(), s.dir)
		whole := s.read(name)
		lines := strings.SplitAfter(whole, "\n")
		s.write(name, strings.Replace(whole, `"step":"stop"`, `"step":"stpo"`, 1))
		s.do(1, "resume").Says("damaged at line 4")
		s.write(name, strings.Join(lines[:4], "")+strings.Join(lines[5:], ""))
		s.do(1, "status latest").Says("damaged at line 5")
		s.run(0, "status").Says("damaged")
		s.write(name, strings.Replace(whole, `"schemaVersion":3`, `"schemaVersion":4`, 1))
		s.do(1, "status latest").Says("damaged at line 1")
		s.write(name, whole+`{"seq":99,"time":"2000-01-`)
		s.do(0, "resume").Gave("a=moved b=moved")
		s.do(0, "status latest").Gave("a=moved b=moved")

		s.Must(filepath.WalkDir(filepath.Join(s.dir, "state"), func(path string, entry os.DirEntry, err error) error {
			if info, _ := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 && os.PathSeparator == '/' {
				t.Errorf("%s has mode %s", path, info.Mode())
			}
			return err
		}))
	})
}

const fixtureWorld = prod + `seed: 1
vms:
- {name: done, labels: {ha: db}, externalIPs: [ephemeral], minCpuPlatform: Intel Ice Lake}
- {name: midway, labels: {ha: db}}
- {name: off, status: TERMINATED}
- {name: wrong, machineType: e2-standard-4}`

// TestFormatVersion1 opens a plan and a journal that version 1 wrote. The files
// are never regenerated: every later build has to read them as they are.
func TestFormatVersion1(t *testing.T) {
	t.Parallel()
	const id = "20000101-000000-0000"
	play(t, fixtureWorld, func(s *stage) {
		s.do(0, "apply testdata/v1/plan.json --no-hooks").Gave("done=moved midway=moved off=moved wrong=blocked")
		s.Is("done", "RUNNING prod min 2")
	})
	play(t, fixtureWorld, func(s *stage) {
		// Bring the fleet to where the fixture's run was killed.
		s.do(0, "migrate done --node-group prod --min-node-cpu 2 --clear-min-cpu-platform --ephemeral-ip promote --state-dir $DIR/scratch")
		s.Must(s.StopVM(testbed.Key("midway")))
		s.Must(os.CopyFS(filepath.Join(s.dir, "state", "runs"), os.DirFS("testdata/v1")))
		s.do(0, "status "+id).Gave("done=moved midway=unknown off=skipped wrong=blocked").Says("reservedAddresses", "CHG-1")
		s.do(0, "resume --no-hooks").Gave("done=moved midway=moved off=moved wrong=blocked")
		s.do(0, "rollback --no-hooks "+id).Gave("done=rolled-back midway=rolled-back off=rolled-back wrong=blocked")
	})
}

// twoStagePlan copies a template, and only then moves a VM.
func (s *stage) twoStagePlan() {
	parse := func(name string) *plan.Plan {
		p, err := plan.Parse(name, []byte(s.read(name)))
		s.Must(err)
		return p
	}
	s.do(0, "plan vm --node-group prod --out $DIR/vm")
	s.do(0, "instance-templates clone base --node-group prod --dry-run --out $DIR/template")
	both := parse("vm")
	both.Instances[0].Stage = 1
	both.AddResource(parse("template").InstanceTemplates[0], nil)
	s.Must(both.Seal())
	s.Must(both.Save(filepath.Join(s.dir, "plan")))
}

func TestAPlanOfSeveralKindsGoesInStages(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm}]\ntemplates: [{name: base}]\nfaults: [{call: instanceTemplates.insert, kind: forbidden, times: 1}]", func(s *stage) {
		s.twoStagePlan()
		if !strings.Contains(s.read("plan"), `"schemaVersion": 3`) {
			t.Error("a release that would drop the stages would take the plan")
		}
		s.do(4, "apply $DIR/plan --max-failures 5").Gave("base=failed vm=skipped")
		s.do(4, "resume").Gave("base=failed vm=skipped").Says("of an earlier stage")
		s.do(0, "resume --retry-failed").Gave("base=moved vm=moved")
		s.Wrote("", "instanceTemplates.insert instanceTemplates.insert "+moved)
		s.run(0, "verify").Says("TEMPLATE", "OUTCOME NODE")
		s.do(0, "rollback latest").Gave("base=rolled-back vm=rolled-back")
	})
}
