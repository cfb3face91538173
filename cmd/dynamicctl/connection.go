package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs with an auth-provider, as in kubectl
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// connectionFlags are kubectl's, and --state-namespace.
type connectionFlags struct {
	loading        *clientcmd.ClientConfigLoadingRules
	overrides      clientcmd.ConfigOverrides
	stateNamespace string
}

func newConnectionFlags(cmd *cobra.Command, namespaceUsage string) *connectionFlags {
	f := &connectionFlags{loading: clientcmd.NewDefaultClientConfigLoadingRules()}
	flags := cmd.Flags()
	flags.StringVar(&f.loading.ExplicitPath, "kubeconfig", "", "path of the kubeconfig file")
	flags.StringVar(&f.stateNamespace, "state-namespace", "", "namespace of the operator's records (default: the pod's or the context's)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace.Description = namespaceUsage
	names.Timeout.LongName = "" // It would cut watches short.
	clientcmd.BindOverrideFlags(&f.overrides, flags, names)
	// They work as in kubectl, and would crowd out the command's own flags.
	for name := range strings.FieldsSeq(`as-group as-uid certificate-authority client-certificate client-key cluster
		disable-compression insecure-skip-tls-verify password proxy-url server tls-server-name token user username`) {
		_ = flags.MarkHidden(name) // The flag exists.
	}
	return f
}

// resolve reads the kubeconfig. The namespace is the one that kubectl would use.
func (f *connectionFlags) resolve() (config *rest.Config, namespace, stateNamespace string, err error) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.loading, &f.overrides)
	if config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, "", "", errors.New("there is no cluster to connect to; give --kubeconfig or set KUBECONFIG")
	} else if err != nil {
		return nil, "", "", err
	}
	if namespace, _, err = loader.Namespace(); err != nil || f.stateNamespace != "" {
		return config, namespace, f.stateNamespace, err
	}
	// -n chooses parents, and must not move the records.
	plain := f.overrides
	plain.Context.Namespace = ""
	stateNamespace, _, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(f.loading, &plain).Namespace()
	return config, namespace, stateNamespace, err
}

// connection is a command's access to a cluster. It reads each thing once, and watches nothing.
type connection struct {
	streams
	cache *cluster.Cache
	store *state.Store
	// namespace is the one that kubectl would use, and scope is what -n narrows a command to.
	namespace, stateNamespace string
	scope                     live.Scope
}

func (f *connectionFlags) connect(ctx context.Context, s streams) (*connection, error) {
	config, namespace, stateNamespace, err := f.resolve()
	if err != nil {
		return nil, err
	}
	client, err := cluster.NewClient(config, nil)
	if err != nil {
		return nil, err
	}
	return &connection{
		streams: s, cache: cluster.NewCache(ctx, client, 0), store: state.NewStore(client.Dynamic, stateNamespace),
		namespace: namespace, stateNamespace: stateNamespace, scope: live.Scope{Namespace: f.overrides.Context.Namespace},
	}, nil
}

// survey reads a rule's part of the cluster, and lists what to plan for.
func (c *connection) survey(ctx context.Context, loaded *loadedRules, r *rule.Rule, preview plan.Preview) (*live.Survey, []*object.Object, error) {
	survey, err := live.NewSurvey(ctx, c.cache, c.store, r, c.scope)
	if err != nil {
		return nil, nil, err
	}
	survey.Request = plan.Request{Preview: preview, IsLoaded: loaded.has}
	subjects, err := survey.Subjects()
	if survey.Record.Version == 0 && len(survey.StampedParents()) > 0 {
		_ = c.remark([]string{c.noRecord(ctx, r.Name)}, nil) // A note is no finding.
	}
	return survey, subjects, err
}

// noRecord says where a rule's record may be. One that is found elsewhere is not used unasked,
// since anyone who may create a ConfigMap could have put it there.
func (c *connection) noRecord(ctx context.Context, rule string) string {
	message := fmt.Sprintf("the rule %s has no record in the namespace %s", rule, c.stateNamespace)
	records, _, _ := c.cache.List(ctx, cluster.Query{Type: object.ConfigMap, Labels: state.Selector(rule), MetadataOnly: true})
	if len(records) == 0 {
		return message + "; give the operator's --state-namespace, or the rule's file with --rules if its record is lost"
	}
	return message + "; there is one in " + records[0].Namespace + ", which --state-namespace selects"
}

// eachPlan plans for parents side by side. On a terminal it shows how far it has come.
func eachPlan[T any](ctx context.Context, s streams, survey *live.Survey, parents []*object.Object, visit func(*plan.Plan, *live.View) T) ([]T, error) {
	var done atomic.Int64
	defer s.progress(func() string { return fmt.Sprintf("%s: %d of %d parents", survey.Rule, done.Load(), len(parents)) })()
	return live.Each(ctx, survey, parents, func(p *plan.Plan, view *live.View) T {
		defer done.Add(1)
		return visit(p, view)
	})
}

// progress keeps a line up to date on a terminal, once the work has taken a moment. Calling the
// result ends it.
func (s streams) progress(describe func() string) (end func()) {
	if !isTerminal(s.err) {
		return func() {}
	}
	const clearLine = "\r\x1b[K"
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for erase := ""; ; erase = clearLine {
			select {
			case <-stop:
				fmt.Fprint(s.err, erase)
				return
			case <-time.After(300 * time.Millisecond):
				fmt.Fprint(s.err, clearLine+describe())
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

// predictor asks the server what an action would come to.
func predictor(view *live.View) report.Predict {
	return func(action *plan.Action) (map[string]any, string) {
		after, err := view.Predict(action)
		if err != nil {
			return nil, live.Describe(action, err)
		}
		return after, ""
	}
}

// ofShard lists the parents that one shard serves.
func ofShard(parents []*object.Object, shard string) []*object.Object {
	return slices.DeleteFunc(slices.Clone(parents), func(p *object.Object) bool { return p == nil || p.Label(object.ShardLabel) != shard })
}

func keysOfShard(parents []*object.Object, shard string) []string {
	var keys []string
	for _, parent := range ofShard(parents, shard) {
		keys = append(keys, parent.Key())
	}
	return keys
}
