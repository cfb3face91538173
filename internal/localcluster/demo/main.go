// Demo runs every example pack on a throwaway control plane. It runs from the root of the repository.
package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
	"github.com/dynamicctl/dynamicctl/internal/localcluster/rig"
)

const tourPatience = 5 * time.Minute

const instructions = `
The control plane and the operator are running. In another terminal:

  export KUBECONFIG=%s
  export PATH=%s:%s:$PATH
  kubectl get webapps,deployments,pods
  dynamicctl explain webapp/hello
  tail -f %s

The operator follows your edits to rules/. Pods report that they run, but run nothing.
Ctrl-C stops everything and removes its data.
`

func main() {
	keep := flag.Bool("keep", false, "leave everything running until interrupted")
	flag.Parse()
	if err := run(*keep); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(keep bool) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	fmt.Println("Building dynamicctl.")
	if err := rig.Build(ctx); err != nil {
		return err
	}
	fmt.Println("Starting etcd, kube-apiserver and kube-controller-manager on loopback.")
	cluster, err := rig.Start(ctx, localcluster.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	broker := httptest.NewServer(http.FileServer(http.Dir("rules/service-broker/example-broker")))
	defer broker.Close()

	tourCtx, cancel := context.WithTimeout(ctx, tourPatience)
	defer cancel()
	t := &tour{Rig: cluster, ctx: tourCtx}
	t.start(broker.URL)
	t.showResults()
	t.changeCopies()
	t.upgradeManager()
	if t.err != nil {
		return cluster.WithLog(t.err)
	}

	if keep {
		binDir, err := filepath.Abs(filepath.Dir(rig.Binary))
		if err != nil {
			return err
		}
		fmt.Printf(instructions, cluster.Kubeconfig, binDir, cluster.BinDir, cluster.Log())
		<-ctx.Done()
	}
	fmt.Println("\nCleaning up.")
	return nil
}
