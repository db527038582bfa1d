package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/cmd/workflow-controller/internal/election"
	"sluice.dev/sluice/cmd/workflow-controller/internal/logging"
	"sluice.dev/sluice/controller"
	"sluice.dev/sluice/controller/config"
)

// settings are the flags and the environment, read once at start.
type settings struct {
	flags      *pflag.FlagSet
	controller controller.Options

	namespaced       bool
	managedNamespace string

	healthAddress  string
	metricsAddress string
	minTLS         uint16
	profiling      bool

	logLevel      string
	logFormat     string
	kubeVerbosity int

	noElection bool
	identity   string
	timing     election.Timing

	// warnings name what is accepted but has no effect.
	warnings []string
	problems []error
}

var logLevels = map[string]logrus.Level{
	"debug": logrus.DebugLevel, "info": logrus.InfoLevel, "warn": logrus.WarnLevel, "error": logrus.ErrorLevel,
}

// newSettings defines the controller's own flags. The connection flags are apart, since their ARGO_ names,
// such as ARGO_TOKEN and ARGO_SERVER, belong to the argo CLI.
func newSettings() *settings {
	s := &settings{flags: pflag.NewFlagSet(name, pflag.ContinueOnError)}
	f, c := s.flags, &s.controller
	f.StringVar(&c.ConfigMap, "configmap", config.DefaultName, "name of the controller's ConfigMap, in its own namespace")
	f.BoolVar(&s.namespaced, "namespaced", false, "watch only the managed namespaces")
	f.StringVar(&s.managedNamespace, "managed-namespace", "", "with --namespaced, the namespaces to watch, separated by commas (default: the controller's own)")
	f.StringVar(&c.ExecutorImage, "executor-image", "", "image of the executor; wins over the config")
	f.StringVar((*string)(&c.ExecutorImagePullPolicy), "executor-image-pull-policy", "", "Always, IfNotPresent or Never; wins over the config")
	f.Float32Var(&c.QPS, "qps", 0, "most requests per second to the API server (default: no limit in the client)")
	f.IntVar(&c.Burst, "burst", 30, "with --qps, most requests at once")
	f.IntVar(&c.WorkflowWorkers, "workflow-workers", 32, "workflows reconciled at once")
	f.IntVar(&c.TTLWorkers, "workflow-ttl-workers", 4, "finished workflows deleted at once")
	f.IntVar(&c.PodCleanupWorkers, "pod-cleanup-workers", 4, "pods cleaned up at once")
	f.IntVar(&c.CronWorkers, "cron-workflow-workers", 8, "CronWorkflows reconciled at once")
	f.IntVar(&c.ArchiveWorkers, "workflow-archive-workers", 8, "finished workflows archived at once")
	f.StringVar(&s.healthAddress, "health-address", ":6060", "host:port of /healthz and /readyz")
	f.StringVar(&s.metricsAddress, "metrics-address", "", "host:port of the metrics (default: every interface, on metricsConfig.port)")
	f.StringVar(&s.logLevel, "loglevel", "info", "debug, info, warn or error")
	f.StringVar(&s.logFormat, "log-format", "text", "text or json")
	f.IntVar(&s.kubeVerbosity, "gloglevel", 0, "verbosity of client-go's logs, up to 7")
	f.Int("pod-workers", 32, "no effect: the workflow workers handle pods too")
	f.BoolVar(&c.ExecutorPlugins, "executor-plugins", false, "run the executor plugins that labelled ConfigMaps describe")
	f.BoolVar(&c.WorkflowLevelExecutorPlugins, "workflow-level-executor-plugins", false, "run the plugins in a workflow's spec.executorPlugins")
	return s
}

// complete adds the environment to the parsed flags, and checks both. Its error names every bad setting.
func (s *settings) complete(ownNamespace string) error {
	s.controller.Namespace = ownNamespace
	s.flagsFromEnvironment()
	s.checkFlags()
	s.resolveScope()
	s.readEnvironment()
	return errors.Join(s.problems...)
}

func (s *settings) refuse(format string, args ...any) {
	s.problems = append(s.problems, fmt.Errorf(format, args...))
}

func (s *settings) warn(format string, args ...any) {
	s.warnings = append(s.warnings, fmt.Sprintf(format, args...))
}

// flagsFromEnvironment passes ARGO_<FLAG> through the flag's own parser, since viper reads a bad number as zero.
func (s *settings) flagsFromEnvironment() {
	environment := viper.NewWithOptions(viper.EnvKeyReplacer(strings.NewReplacer("-", "_")))
	environment.SetEnvPrefix("ARGO")
	environment.AutomaticEnv()
	s.flags.VisitAll(func(flag *pflag.Flag) {
		if value := strings.TrimSpace(environment.GetString(flag.Name)); value != "" && !flag.Changed {
			if s.flags.Set(flag.Name, value) != nil {
				variable := "ARGO_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
				s.refuse("%s: %q is not a valid %s", variable, value, flag.Value.Type())
				_ = flag.Value.Set(flag.DefValue)
			}
		}
	})
}

func (s *settings) checkFlags() {
	c := &s.controller
	s.logLevel, s.logFormat = strings.ToLower(s.logLevel), strings.ToLower(s.logFormat)
	s.oneOf("--loglevel", s.logLevel, "debug", "info", "warn", "error")
	s.oneOf("--log-format", s.logFormat, "text", "json")
	if policy := c.ExecutorImagePullPolicy; policy != "" {
		s.oneOf("--executor-image-pull-policy", string(policy), string(corev1.PullAlways), string(corev1.PullIfNotPresent), string(corev1.PullNever))
	}
	s.validName("--configmap", c.ConfigMap, validation.IsDNS1123Subdomain)
	s.validName("--namespace", c.Namespace, validation.IsDNS1123Label)
	for _, flag := range []string{"workflow-workers", "workflow-ttl-workers", "pod-cleanup-workers", "cron-workflow-workers"} {
		if count, _ := s.flags.GetInt(flag); count < 1 {
			s.refuse("--%s: must be at least 1, not %d", flag, count)
		}
	}
	s.checkRate()
	if s.kubeVerbosity > logging.MaxKubeVerbosity {
		s.warn("--gloglevel is lowered to %d: higher levels would log parameters' values", logging.MaxKubeVerbosity)
	}
	s.kubeVerbosity = min(max(s.kubeVerbosity, 0), logging.MaxKubeVerbosity)
	if f := s.flags.Lookup("pod-workers"); f.Changed {
		s.warn("--%s has %s", f.Name, f.Usage)
	}
}

func (s *settings) checkRate() {
	c := &s.controller
	switch qps := float64(c.QPS); {
	case math.IsNaN(qps):
		s.refuse("--qps: must be a number")
	case qps <= 0 || math.IsInf(qps, 1):
		if s.flags.Changed("burst") {
			s.warn("--burst has no effect without --qps")
		}
		c.QPS, c.Burst = 0, 0
	case c.Burst < 1:
		s.refuse("--burst: must be at least 1, not %d", c.Burst)
	}
}

func (s *settings) resolveScope() {
	if !s.namespaced {
		if s.managedNamespace != "" {
			s.warn("--managed-namespace has no effect without --namespaced")
		}
		return
	}
	var namespaces []string
	for namespace := range strings.SplitSeq(s.managedNamespace, ",") {
		if namespace = strings.TrimSpace(namespace); namespace != "" && !slices.Contains(namespaces, namespace) {
			s.validName("--managed-namespace", namespace, validation.IsDNS1123Label)
			namespaces = append(namespaces, namespace)
		}
	}
	if len(namespaces) == 0 {
		namespaces = []string{s.controller.Namespace}
	}
	s.controller.ManagedNamespaces = namespaces
}

func (s *settings) oneOf(setting, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		s.refuse("%s: %q is not one of %s", setting, value, strings.Join(allowed, ", "))
	}
}

func (s *settings) validName(setting, value string, check func(string) []string) {
	if causes := check(value); len(causes) > 0 {
		s.refuse("%s: %q is not a valid name: %s", setting, value, causes[0])
	}
}
