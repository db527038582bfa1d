// Package logging sets up the process's one logger.
package logging

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/sirupsen/logrus"
	"k8s.io/klog/v2"
)

// MaxKubeVerbosity is the highest level at which client-go logs no request bodies, and so no parameter's value.
const MaxKubeVerbosity = 7

// Setup configures logrus's standard logger, and routes client-go's klog into it.
func Setup(level logrus.Level, json bool, kubeVerbosity int) *logrus.Entry {
	logger := logrus.StandardLogger()
	logger.SetLevel(level)
	if json {
		logger.SetFormatter(&logrus.JSONFormatter{TimestampFormat: time.RFC3339Nano})
	} else {
		logger.SetFormatter(&logrus.TextFormatter{FullTimestamp: true, TimestampFormat: "2006-01-02T15:04:05.000Z07:00"})
	}
	log := logrus.NewEntry(logger)

	var flags flag.FlagSet
	klog.InitFlags(&flags)
	_ = flags.Set("v", strconv.Itoa(kubeVerbosity)) // Any number is valid.
	klog.SetLoggerWithOptions(logr.New(sink{log.WithField("component", "client-go"), kubeVerbosity}), klog.ContextualLogger(true))
	return log
}

// sink is a [logr.LogSink] that writes to logrus.
type sink struct {
	log       *logrus.Entry
	verbosity int
}

func (sink) Init(logr.RuntimeInfo) {}

func (s sink) Enabled(level int) bool { return level <= s.verbosity }

func (s sink) Info(_ int, message string, pairs ...any) {
	s.with(pairs).Info(strings.TrimSpace(message))
}

func (s sink) Error(err error, message string, pairs ...any) {
	log := s.with(pairs)
	if err != nil {
		log = log.WithError(err)
	}
	if errors.Is(err, context.Canceled) { // A request that a shutdown cut off.
		log.Debug(strings.TrimSpace(message))
		return
	}
	log.Error(strings.TrimSpace(message))
}

func (s sink) WithValues(pairs ...any) logr.LogSink { return sink{s.with(pairs), s.verbosity} }

func (s sink) WithName(name string) logr.LogSink {
	return sink{s.log.WithField("logger", name), s.verbosity}
}

// with shows plain values, and of any other only the type, since it may be an API object that holds parameters.
func (s sink) with(pairs []any) *logrus.Entry {
	fields := logrus.Fields{}
	for i := 0; i+1 < len(pairs); i += 2 {
		key := fmt.Sprint(pairs[i])
		switch value := pairs[i+1].(type) {
		case string, bool, int, int32, int64, uint64, float64:
			fields[key] = value
		case error, time.Duration, klog.ObjectRef:
			fields[key] = fmt.Sprint(value)
		default:
			fields[key] = fmt.Sprintf("%T", value)
		}
	}
	return s.log.WithFields(fields)
}
