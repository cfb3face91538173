package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// repoRoot is the top of the repository, as seen from a running test.
const repoRoot = "../.."

// Both are made when the first test asks.
var (
	sharedCluster func() (*localcluster.Cluster, error)
	builtBinary   func() (string, error)
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so one for each core is too few. A -parallel flag still wins.
	_ = flag.Set("test.parallel", "12")
	klog.SetLogger(logr.Discard())

	dir, err := os.MkdirTemp("", "dynamicctl-e2e-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	builtBinary = sync.OnceValues(func() (string, error) { return buildBinary(dir) })

	var cluster *localcluster.Cluster
	sharedCluster = sync.OnceValues(func() (_ *localcluster.Cluster, err error) {
		cluster, err = localcluster.Start(context.Background(), localcluster.Options{})
		return cluster, err
	})
	m.Run()
	if cluster != nil {
		cluster.Stop()
	}
}

// buildBinary builds the operator, with the race detector if the tests have it.
func buildBinary(dir string) (string, error) {
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	binary := filepath.Join(dir, "dynamicctl")
	build := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-o", binary, "./cmd/dynamicctl")
	build.Dir = repoRoot
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return binary, nil
}
