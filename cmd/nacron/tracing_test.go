package main

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
)

// setOTel leaves only these of OpenTelemetry's variables set, each given as NAME=value without OTEL_.
func setOTel(t *testing.T, settings ...string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestSpansReachTheCollectorByTheStop(t *testing.T) {
	type export struct{ path, token, service, span string }
	got := make(chan export, 8)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		if body, _ := io.ReadAll(r.Body); proto.Unmarshal(body, &request) != nil {
			t.Errorf("the body is not OTLP: %q", body)
			return
		}
		spans := request.ResourceSpans[0]
		e := export{path: r.URL.Path, token: r.Header.Get("Token"), span: spans.ScopeSpans[0].Spans[0].Name}
		for _, a := range spans.Resource.Attributes {
			if a.Key == "service.name" {
				e.service = a.Value.GetStringValue()
			}
		}
		got <- e
	}))
	defer server.Close()

	for want, settings := range map[export][]string{
		{"/v1/traces", "", "nacron", "work"}: {"EXPORTER_OTLP_ENDPOINT=" + server.URL},
		{"/own", "s3cret", "cron", "work"}: {"EXPORTER_OTLP_ENDPOINT=" + server.URL, "EXPORTER_OTLP_TRACES_ENDPOINT=" + server.URL + "/own",
			"EXPORTER_OTLP_HEADERS=token=s3cret", "SERVICE_NAME=cron"},
	} {
		setOTel(t, settings...)
		provider, stop, err := startTracing(t.Context(), slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		_, span := provider.Tracer("test").Start(t.Context(), "work")
		span.End()
		if stop(); len(got) != 1 {
			t.Fatalf("%q: the collector has had %d requests", settings, len(got))
		}
		if e := <-got; e != want {
			t.Errorf("%q: got %+v, want %+v", settings, e, want)
		}
	}
}

func TestACollectorsRefusalIsLogged(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer server.Close()
	setOTel(t, "EXPORTER_OTLP_ENDPOINT="+server.URL+"/s3cret", "EXPORTER_OTLP_HEADERS=token=s3cret")
	var log background
	provider, stop, err := startTracing(t.Context(), slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	_, span := provider.Tracer("test").Start(t.Context(), "work")
	span.End()
	if stop(); !strings.Contains(log.String(), "401") || strings.Contains(log.String(), "s3cret") {
		t.Errorf("the log is:\n%s", &log)
	}
}

func TestTracingStaysOffOrRefuses(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	endpoint, host := "EXPORTER_OTLP_ENDPOINT="+server.URL, server.Listener.Addr().String()
	for _, test := range []struct {
		settings []string
		refusal  string
	}{
		{nil, ""},
		{[]string{"EXPORTER_OTLP_HEADERS=a=b", "EXPORTER_OTLP_PROTOCOL=grpc"}, ""},
		{[]string{endpoint, "SDK_DISABLED=TRUE"}, ""},
		{[]string{endpoint, "TRACES_EXPORTER=none"}, ""},
		{[]string{"EXPORTER_OTLP_ENDPOINT=" + host}, "OTEL_EXPORTER_OTLP_ENDPOINT must be like"},
		{[]string{"EXPORTER_OTLP_TRACES_ENDPOINT=http://me:s3cret@" + host}, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be like"},
		{[]string{endpoint, "EXPORTER_OTLP_PROTOCOL=grpc"}, `OTEL_EXPORTER_OTLP_PROTOCOL is "grpc"`},
	} {
		setOTel(t, test.settings...)
		provider, stop, err := startTracing(t.Context(), slog.New(slog.DiscardHandler))
		switch {
		case provider != nil || (err != nil) != (test.refusal != ""):
			t.Errorf("%q: got the provider %v and the error %v", test.settings, provider, err)
		case err == nil:
			stop()
		case !strings.Contains(err.Error(), test.refusal) || strings.Contains(err.Error(), "s3cret"):
			t.Errorf("%q: got %v, want %s", test.settings, err, test.refusal)
		}
	}
}
