package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice.dev/sluice/api/v1alpha1"
	"sluice.dev/sluice/controller/config"
	"sluice.dev/sluice/controller/informers"
)

type team struct {
	*config.NamespaceDefaults
	reports []config.Report
}

func newTeam() *team {
	team := &team{}
	team.NamespaceDefaults = config.NewNamespaceDefaults(quiet(), func(report config.Report) { team.reports = append(team.reports, report) })
	return team
}

func (team *team) set(name string, state informers.State) {
	team.Observe(informers.Event{Kind: informers.KindWorkflowDefaults, Key: informers.Key{Namespace: "team", Name: name}, State: state})
}

func (team *team) spec(t *testing.T, global *config.Config) v1alpha1.WorkflowSpec {
	t.Helper()
	defaults, err := team.For("team", global)
	require.NoError(t, err)
	return defaults.Spec
}

func defaultsOf(spec string) informers.State {
	return holding(data{"workflowDefaults": "spec: " + spec})
}

func TestNamespaceDefaultsLieOverTheGlobalOnes(t *testing.T) {
	global := parse(t, data{"workflowDefaults": "spec: {serviceAccountName: global, schedulerName: global}"})
	team := newTeam()
	team.Started()
	team.set("b", defaultsOf("{serviceAccountName: b}"))
	team.set("a", defaultsOf("{serviceAccountName: a, priority: 1}"))
	want := v1alpha1.WorkflowSpec{ServiceAccountName: "b", SchedulerName: "global", Priority: new(int32(1))}
	assert.Equal(t, want, team.spec(t, global))
	other, err := team.For("other", global)
	require.NoError(t, err)
	assert.Same(t, global.WorkflowDefaults, other)

	team.set("b", defaultsOf("{serviceAcountName: typo}"))
	team.set("c", defaultsOf("{"))
	assert.Equal(t, want, team.spec(t, global), "bad edits change nothing")
	assert.Equal(t, config.Refused, team.reports[len(team.reports)-1].Outcome)

	team.set("b", absent)
	assert.Equal(t, "a", team.spec(t, global).ServiceAccountName)
	assert.Equal(t, "new", team.spec(t, parse(t, data{"workflowDefaults": "spec: {schedulerName: new}"})).SchedulerName)
}

func TestNamespaceDefaultsInvalidAtStartAreUnknown(t *testing.T) {
	team := newTeam()
	team.set("a", defaultsOf("{priority: high}"))
	team.Started()
	team.set("a", defaultsOf("{priority: higher}"))
	_, err := team.For("team", config.Default())
	require.ErrorContains(t, err, "spec.priority")
	team.set("a", defaultsOf("{priority: 2}"))
	assert.EqualValues(t, 2, *team.spec(t, config.Default()).Priority)
}

func TestNamespaceDefaultsCannotLoosenRestrictions(t *testing.T) {
	team := newTeam()
	team.set("a", defaultsOf("{serviceAccountName: admin, priority: 2}"))
	strict := parse(t, data{"workflowRestrictions": "templateReferencing: Strict"})
	assert.Equal(t, v1alpha1.WorkflowSpec{Priority: new(int32(2))}, team.spec(t, strict))
	assert.Contains(t, team.reports[len(team.reports)-1].Message, "spec.serviceAccountName")
	assert.Equal(t, "admin", team.spec(t, config.Default()).ServiceAccountName)
}

func TestNamespaceDefaultsThatCannotBeListedAreUnknown(t *testing.T) {
	team := newTeam()
	team.set("", informers.State{Presence: informers.Unreadable, Cause: assert.AnError})
	team.Started()
	team.set("a", defaultsOf("{priority: 2}"))
	_, err := team.For("team", config.Default())
	require.ErrorIs(t, err, assert.AnError, "more ConfigMaps may follow")
	_, err = team.For("other", config.Default())
	require.NoError(t, err)
	team.set("", absent)
	assert.EqualValues(t, 2, *team.spec(t, config.Default()).Priority)
}
