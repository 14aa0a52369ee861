package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushPatience is how long a stop waits for the collector to take the last spans.
const flushPatience = 3 * time.Second

// startTracing exports spans by OTLP over HTTP if OpenTelemetry's variables name an endpoint, and otherwise returns a
// nil provider. Unless it fails, call stop once the dispatcher has returned.
func startTracing(ctx context.Context, log *slog.Logger) (provider trace.TracerProvider, stop func(), err error) {
	host, err := collectorHost()
	if host == "" {
		return nil, func() {}, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing has a fault", "error", hideURLs(err)) }))
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("the OTLP exporter: %w", err)
	}
	self, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "nacron")),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil { // it has the rest
		otel.Handle(err)
	}
	sdk := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(self))
	log.Info("sending traces", "collector", host)
	return sdk, func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushPatience)
		defer cancel()
		if err := sdk.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not sent", "error", hideURLs(err))
		}
	}, nil
}

var urlPath = regexp.MustCompile(`(https?://[^/?\s"]+)[^\s"]*`)

// hideURLs leaves only their hosts: some collectors take their token in the path or the query.
func hideURLs(err error) string { return urlPath.ReplaceAllString(err.Error(), "$1") }

// collectorHost returns where traces go, or "" for nowhere. It refuses what the exporter would pass over in favour of
// its defaults.
func collectorHost() (string, error) {
	variable, endpoint := otlpSetting("ENDPOINT")
	if endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return "", nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil {
		// The URL is not quoted, since it may hold a password.
		return "", fmt.Errorf("%s must be like http://host:4318; a login goes in OTEL_EXPORTER_OTLP_HEADERS", variable)
	}
	variable, protocol := otlpSetting("PROTOCOL")
	if protocol = cmp.Or(protocol, "http/protobuf"); protocol != "http/protobuf" && protocol != "http/json" {
		return "", fmt.Errorf("%s is %.40q: use http/protobuf or http/json, and the collector's HTTP port, usually 4318", variable, protocol)
	}
	return u.Host, nil
}

// otlpSetting returns the variable for traces if that is set, or else the one for all signals.
func otlpSetting(name string) (variable, value string) {
	for _, variable = range []string{"OTEL_EXPORTER_OTLP_TRACES_" + name, "OTEL_EXPORTER_OTLP_" + name} {
		if value = strings.TrimSpace(os.Getenv(variable)); value != "" {
			break
		}
	}
	return variable, value
}
