package plan

import (
	"cmp"
	"fmt"

	"github.com/dynamicctl/dynamicctl/internal/expr"
)

// Gauge is one value of a rule's metric.
type Gauge struct {
	Name, Help string
	Labels     map[string]string
	Value      float64
}

// Gauges renders the rule's metrics. One that fails or gives null is left out.
func (p *Plan) Gauges() (gauges []Gauge, failure error) {
	for _, metric := range p.Rule.Metrics {
		s := &settings{frame: p.planner.statusFrame(p.Verdict())}
		gauge := Gauge{Name: metric.Name, Help: metric.Help, Labels: map[string]string{}}
		for name, template := range metric.Labels {
			gauge.Labels[name] = p.Mask.Text(fmt.Sprint(cmp.Or(setting[any](s, name, template), any(""))))
		}
		switch value := setting[any](s, "value", metric.Value).(type) {
		case int:
			gauge.Value = float64(value)
		case float64:
			gauge.Value = value
		case bool:
			gauge.Value = map[bool]float64{true: 1}[value]
		case nil:
			if s.err == nil {
				continue
			}
		default:
			s.fail(fmt.Errorf("value must be a number, not %s", expr.Describe(value)))
		}
		if s.err == nil {
			gauges = append(gauges, gauge)
		} else if s.frame.hold == nil {
			failure = fmt.Errorf("metric %s: %w", metric.Name, s.err)
		}
	}
	return gauges, failure
}
