//go:build integration

package console

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

var shots = flag.String("shots", "", "a folder for pictures of every page: light and dark, phone and desktop")

const (
	// The browser reaches this machine under these names, and no other host. Unlike 127.0.0.1 they are plain HTTP to it,
	// as an intranet is, and two different sites.
	consoleHost = "console.test"
	otherHost   = "chat.test"
	browserZone = "Asia/Shanghai"
)

func startBrowser(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("NACRON_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("install chromium, or set NACRON_TEST_CHROMIUM: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", fmt.Sprintf("MAP %s 127.0.0.1, MAP %s 127.0.0.1, MAP * ~NOTFOUND", consoleHost, otherHost)))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// tab is one user's window, with cookies of its own.
type tab struct {
	t        *testing.T
	ctx      context.Context
	base     string
	language string
	words    map[string]string

	mu         sync.Mutex
	complaints []string
	// tolerated are the HTTP statuses that the present step provokes.
	tolerated []int
}

func newTab(browser context.Context, t *testing.T, base, language string) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx, base: base, language: language, words: wordsOf(t, language)}
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.hear(message)
		}
	})
	t.Cleanup(func() {
		closeTab()
		listening.Wait()
		for _, complaint := range b.complaints {
			t.Errorf("the browser complained: %s", complaint)
		}
	})
	call(b, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: "test", AcceptLanguage: language})
	call(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: browserZone})
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.emulate(desktop, "light")
	return b
}

// hear keeps every script error, refusal by the content security policy and failed request.
func (b *tab) hear(m chromedp.ConsoleMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	provoked := slices.ContainsFunc(b.tolerated, func(status int) bool { return strings.Contains(m.Text, fmt.Sprint("status of ", status)) })
	if m.Type != "debug" && m.Type != "info" && (m.Source != "network" || !provoked) {
		b.complaints = append(b.complaints, fmt.Sprintf("%s (%s:%d)", m.Text, m.URL, m.Line+1))
	}
}

func (b *tab) tolerate(status int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tolerated = append(b.tolerated, status)
}

func wordsOf(t *testing.T, language string) (words map[string]string) {
	t.Helper()
	parts, _ := filepath.Glob("../../internal/ops/console/languages/" + language + "/*.json") // the pattern is well formed
	for _, part := range parts {
		content, err := os.ReadFile(part)
		if err == nil {
			err = json.Unmarshal(content, &words)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return words
}

// say returns what the console's catalogue has for a key, in the plural.
func (b *tab) say(key string, args ...any) string {
	b.t.Helper()
	text, ok := b.words[key]
	if !ok {
		b.t.Fatalf("the catalogue has no %s", key)
	}
	text = text[strings.Index(text, "|")+1:]
	return regexp.MustCompile(`\{\d\}`).ReplaceAllStringFunc(text, func(mark string) string { return fmt.Sprint(args[mark[1]-'0']) })
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testproc.Patience)
	defer cancel()
	if _, err := chromedp.Call(ctx, command, params); err != nil {
		b.t.Fatal(err)
	}
}

func run[T any](b *tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, testproc.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func must[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := run(b, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

type screen struct {
	name          string
	width, height int64
}

var phone, tablet, desktop = screen{"phone", 375, 760}, screen{"tablet", 1000, 760}, screen{"desktop", 1280, 860}

func (b *tab) emulate(s screen, theme string) {
	b.t.Helper()
	must(b, chromedp.EmulateViewport(s.width, s.height))
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: theme}, {Name: "prefers-reduced-motion", Value: "reduce"}}})
}

// look checks that the page fits each screen, with nothing cut off at its side, and takes its pictures.
func (b *tab) look(name string) {
	b.t.Helper()
	for _, s := range []screen{phone, tablet, desktop} {
		b.emulate(s, "light")
		wide := value[[]string](b, `[document.documentElement, ...document.querySelectorAll(".card:not(.editor), dialog[open]")]
			.filter(e => e.scrollWidth > e.clientWidth).map(e => e.tagName + "#" + e.id + "." + e.className)`)
		if len(wide) > 0 {
			b.t.Errorf("%s is too wide for %d px: %q", name, s.width, wide)
		}
		if *shots != "" && s != tablet {
			b.shoot(name, s, "dark")
			b.shoot(name, s, "light")
		}
	}
}

func (b *tab) shoot(name string, s screen, theme string) {
	b.t.Helper()
	b.emulate(s, theme)
	picture := chromedp.FullScreenshot(100)
	if value[bool](b, `(scrollTo(0, 0), !!$("dialog[open]"))`) {
		picture = chromedp.CaptureScreenshot()
	}
	err := os.MkdirAll(*shots, 0o755)
	if err == nil {
		err = os.WriteFile(filepath.Join(*shots, fmt.Sprintf("%s.%s.%s.%s.png", name, b.language, s.name, theme)), must(b, picture), 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
