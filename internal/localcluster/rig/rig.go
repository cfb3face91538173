// Package rig runs operators on a local control plane, for the demo and the benchmark.
// Paths are relative to the root of the repository.
package rig

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// Binary is where Build puts dynamicctl.
const Binary = "bin/dynamicctl"

//go:embed service.yaml
var serviceRule string

// Build compiles dynamicctl.
func Build(ctx context.Context) error {
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", Binary, "./cmd/dynamicctl").CombinedOutput(); err != nil {
		return fmt.Errorf("build dynamicctl: %w\n%s", err, output)
	}
	return nil
}

// A Rig is a control plane and the processes that use it.
type Rig struct {
	*localcluster.Cluster

	processes []*localcluster.Process
}

// Start starts a control plane.
func Start(ctx context.Context, opts localcluster.Options) (*Rig, error) {
	cluster, err := localcluster.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &Rig{Cluster: cluster}, nil
}

// Stop ends the processes, then the control plane.
func (r *Rig) Stop() {
	for _, process := range r.processes {
		process.Kill()
	}
	r.Cluster.Stop()
}

// Log is the file that collects the output of spawned processes.
func (r *Rig) Log() string { return filepath.Join(r.Dir, "operator.log") }

// WithLog adds the end of the log to an error, if there is one.
func (r *Rig) WithLog(err error) error {
	log, _ := os.ReadFile(r.Log()) // absent until the first Spawn
	if err == nil || len(log) == 0 {
		return err
	}
	return fmt.Errorf("%w\nthe operator's log ends:\n%s", err, log[max(0, len(log)-2000):])
}

// Spawn starts a program with KUBECONFIG set to this cluster.
func (r *Rig) Spawn(argv ...string) (*localcluster.Process, error) {
	log, err := os.OpenFile(r.Log(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+r.Kubeconfig)
	cmd.Stdout, cmd.Stderr = log, log
	process, err := localcluster.StartProcess(cmd)
	if err == nil {
		r.processes = append(r.processes, process)
	}
	return process, err
}

// Apply applies files and directories. It tries again for a while, since a new CRD is not served at once.
func (r *Rig) Apply(ctx context.Context, paths ...string) error {
	var refusal error
	err := wait.PollUntilContextTimeout(ctx, 300*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, refusal = r.Output(ctx, "apply", "--server-side", "--force-conflicts", "--validate=false", "-f", strings.Join(paths, ","))
		return refusal == nil, nil
	})
	return errors.Join(err, refusal)
}

// Output runs kubectl and returns what it printed.
func (r *Rig) Output(ctx context.Context, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := r.Kubectl(ctx, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, stderr.String())
	}
	return string(output), err
}

// StartServiceControllers stands in for the controllers of a Manager's services, with a second
// dynamicctl and a rule for each kind. The CRDs of the Manager pack must be installed.
func (r *Rig) StartServiceControllers(ctx context.Context, podsPerService int) error {
	kinds, err := r.Output(ctx, "get", "crd", "-o", `jsonpath={.items[?(@.spec.group=="tf.tungsten.io")].spec.names.kind}`)
	if err != nil {
		return err
	}
	var rules []string
	for kind := range strings.FieldsSeq(kinds) {
		if kind != "Manager" {
			rules = append(rules, strings.NewReplacer(
				"KIND", kind, "LOWERCASE", strings.ToLower(kind), "PODS", strconv.Itoa(podsPerService)).Replace(serviceRule))
		}
	}
	path := filepath.Join(r.Dir, "services.yaml")
	if err := os.WriteFile(path, []byte(strings.Join(rules, "---\n")), 0o600); err != nil {
		return err
	}
	_, err = r.Spawn(Binary, "run", "--rules", path, "--state-namespace", "kube-system", "--log-level", "error")
	return err
}
