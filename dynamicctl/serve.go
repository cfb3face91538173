package dynamicctl

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// serve listens for metrics and health requests until the context ends. Both may share an address.
func (o *operator) serve(ctx context.Context) error {
	routes := map[string]*http.ServeMux{o.MetricsAddr: http.NewServeMux(), o.HealthAddr: http.NewServeMux()}
	routes[o.MetricsAddr].Handle("GET /metrics", promhttp.HandlerFor(o.metrics.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	routes[o.HealthAddr].HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	routes[o.HealthAddr].HandleFunc("GET /readyz", o.answerReadiness)
	delete(routes, "")
	for address, mux := range routes {
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
		context.AfterFunc(ctx, func() { _ = server.Close() })
		go func() { _ = server.Serve(listener) }() // It ends only when it is closed.
		o.Log.Info().Stringer("address", listener.Addr()).Msg("listening")
	}
	return nil
}

func (o *operator) answerReadiness(w http.ResponseWriter, _ *http.Request) {
	loaded := o.loaded.Load()
	var waiting []string
	for _, r := range o.allRunners() {
		if !r.synced.Load() {
			waiting = append(waiting, r.name)
		}
	}
	switch slices.Sort(waiting); {
	case !loaded:
		http.Error(w, "the rules are not all loaded yet; the log names any mistake", http.StatusServiceUnavailable)
	case waiting != nil:
		http.Error(w, fmt.Sprintf("the caches of these rules are not synced yet: %v", waiting), http.StatusServiceUnavailable)
	default:
		_, _ = fmt.Fprintln(w, "ok")
	}
}
