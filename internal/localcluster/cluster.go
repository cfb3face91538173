// Package localcluster runs a real Kubernetes control plane on loopback, for the
// end-to-end tests, the benchmark and the demo. It never reads or writes the user's kubeconfig.
package localcluster

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

//go:embed install.sh
var installScript string

const startTimeout = 3 * time.Minute

// controllers are those that make sense without nodes, storage or a network.
var controllers = []string{
	"garbagecollector", "namespace", "serviceaccount", "clusterrole-aggregation", "pvc-protection",
	"deployment", "replicaset", "statefulset", "daemonset", "job", "ttl-after-finished", "endpoint", "endpointslice",
}

// Options adjust a control plane. The zero value gives a whole one.
type Options struct {
	// APIOnly leaves out kube-controller-manager and the kubelet stand-in.
	APIOnly bool
	// APIServerFlags are added to the command line of kube-apiserver.
	APIServerFlags []string
}

// A Cluster is a running control plane with RBAC on.
type Cluster struct {
	// Config connects as an administrator, with no client-side rate limit.
	Config *rest.Config
	// Client uses Config.
	Client dynamic.Interface
	// Kubeconfig is the path of a file that says the same as Config.
	Kubeconfig string
	// BinDir holds kubectl and the servers.
	BinDir string
	// Dir holds the servers' data and logs until Stop.
	Dir string
	// Kubelet gives Pods their status. It is nil with Options.APIOnly.
	Kubelet *Kubelet

	http                               *http.Client
	apiServerFlags                     []string
	etcd, apiServer, controllerManager *Process
}

// Start installs the servers if need be, starts them and waits until the API is ready.
// The context bounds only that; the cluster runs until Stop or the end of this process.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	install := exec.CommandContext(ctx, "sh", "-c", installScript)
	install.Stderr = os.Stderr
	binDir, err := install.Output()
	if err != nil {
		return nil, fmt.Errorf("install the control plane: %w", err)
	}
	dir, err := os.MkdirTemp("", "dynamicctl-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{BinDir: string(bytes.TrimSpace(binDir)), Dir: dir, Kubeconfig: filepath.Join(dir, "kubeconfig")}

	err = c.startAPI(ctx, opts.APIServerFlags)
	if err == nil && !opts.APIOnly {
		err = c.startControllers(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop ends the servers and removes their data.
func (c *Cluster) Stop() {
	if c.Kubelet != nil {
		c.Kubelet.stop()
	}
	c.controllerManager.Kill()
	c.apiServer.Kill()
	c.etcd.Kill()
	_ = os.RemoveAll(c.Dir)
}

// RestartAPIServer kills kube-apiserver, starts it at the same address and waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.apiServer.Kill()
	return c.startAPIServer(ctx)
}

// Kubectl returns a kubectl command for this cluster.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(c.BinDir, "kubectl"), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"))
	return cmd
}

// Get reads a path of the API server, such as /metrics. An empty accept leaves the format to the server.
func (c *Cluster) Get(ctx context.Context, path, accept string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Config.Host+path, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", accept)
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", path, resp.Status, body)
	}
	return body, err
}

func (c *Cluster) startAPI(ctx context.Context, extraFlags []string) (err error) {
	etcdURL, peerURL, address := "http://"+FreeAddress(), "http://"+FreeAddress(), FreeAddress()
	c.etcd, err = c.spawn("etcd",
		"--data-dir=etcd", "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	if err != nil {
		return err
	}
	if c.Config, err = writeCredentials(c.Dir, address); err != nil {
		return fmt.Errorf("make credentials: %w", err)
	}
	if err = WriteKubeconfig(c.Kubeconfig, c.Config, "default"); err != nil {
		return err
	}
	if c.http, err = rest.HTTPClientFor(c.Config); err != nil {
		return err
	}
	if c.Client, err = dynamic.NewForConfigAndClient(c.Config, c.http); err != nil {
		return err
	}

	host, port, _ := strings.Cut(address, ":")
	c.apiServerFlags = append([]string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--tls-cert-file=" + certFile, "--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + tokenFile, "--authorization-mode=RBAC",
		"--service-account-issuer=" + c.Config.Host,
		"--service-account-key-file=" + keyFile, "--service-account-signing-key-file=" + keyFile,
		"--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none", "--allow-privileged",
		// Pods need no token here, and nothing would take the not-ready taint off the Node.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
	}, extraFlags...)
	return c.startAPIServer(ctx)
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	if c.apiServer, err = c.spawn("kube-apiserver", c.apiServerFlags...); err != nil {
		return err
	}
	return c.await(ctx, "/readyz", c.etcd, c.apiServer)
}

func (c *Cluster) startControllers(ctx context.Context) (err error) {
	c.controllerManager, err = c.spawn("kube-controller-manager",
		"--kubeconfig="+c.Kubeconfig, "--controllers="+strings.Join(controllers, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000")
	if err != nil {
		return err
	}
	// The first thing that the controllers make.
	if err = c.await(ctx, "/api/v1/namespaces/default/serviceaccounts/default", c.controllerManager); err != nil {
		return err
	}
	c.Kubelet, err = startKubelet(ctx, c.Client)
	return err
}

func (c *Cluster) spawn(program string, args ...string) (*Process, error) {
	log, err := os.Create(c.logPath(program))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(filepath.Join(c.BinDir, program), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, log, log
	return StartProcess(cmd)
}

func (c *Cluster) logPath(program string) string {
	return filepath.Join(c.Dir, filepath.Base(program)+".log")
}

// await polls path until it answers, and gives up as soon as one of the servers has exited.
func (c *Cluster) await(ctx context.Context, path string, servers ...*Process) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		for _, server := range servers {
			if !server.Running() {
				log, _ := os.ReadFile(c.logPath(server.Path))
				return false, fmt.Errorf("%s exited:\n%s", server.Path, log[max(0, len(log)-2000):])
			}
		}
		_, last = c.Get(ctx, path, "")
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", path, errors.Join(err, last))
	}
	return nil
}

// FreeAddress returns a loopback address that nothing listens on. Its port lies below the
// ephemeral range, so no outgoing connection takes it before a server starts or while it restarts.
func FreeAddress() string {
	var address string
	for range 100 {
		address = fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			break
		}
	}
	return address // if none was free, the server that is given it says why
}
