package alert

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
)

// manual returns the reference page, and then the guide that sets up a channel.
func manual(t *testing.T) (pages string) {
	t.Helper()
	for _, page := range []string{"reference/alerts.md", "guides/production.md"} {
		text, err := os.ReadFile("../../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		pages += string(text)
	}
	return pages
}

func samples(t *testing.T, language string) (found []string) {
	t.Helper()
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)\n```").FindAllStringSubmatch(manual(t), -1) {
		found = append(found, m[1])
	}
	if found == nil {
		t.Fatalf("the manual has no %s", language)
	}
	return found
}

func TestManualChannelsOpen(t *testing.T) {
	for _, m := range regexp.MustCompile(`export (\w+)='(.*)'`).FindAllStringSubmatch(manual(t), -1) {
		t.Setenv(m[1], m[2])
	}
	for _, sample := range samples(t, "yaml") {
		list, err := tasklist.Parse("sample", []byte(sample+"\ntasks: []"))
		if err != nil || len(list.Problems) > 0 {
			t.Fatalf("%v in:\n%s", list.Problems, sample)
		}
		for _, c := range list.Alerts.Channels {
			if _, err := open(c); err != nil { // Opening sends nothing.
				t.Errorf("%s: %v", c.Name, err)
			}
		}
	}
}

func TestManualMessages(t *testing.T) {
	b := newBatch()
	b.add(&event{api.Concern{Kind: api.Failed, List: "schedule-tasks-prod.yaml", TaskID: "settle", Name: "Settle accounts",
		Owner: "finance", Service: "billing", BatchID: "settle@1798761600000", At: 1798761612000, Detail: "the bank did not answer"}, firing, 3})
	m := newMessage(&Config{Env: "prod", Zone: time.FixedZone("", 8*3600)}, &tasklist.Alerts{Console: "https://ops.example.com/nacron"}, b)
	if diff := cmp.Diff(samples(t, "text")[0], m.text(chat, anySize)); diff != "" {
		t.Error(diff)
	}

	requests := serve(t, answering(200, ""))
	var got, want object
	if err := sendTo(t, tasklist.Channel{Type: "webhook"}, m); err != nil {
		t.Fatal(err)
	}
	if json.Unmarshal((<-requests).body, &got) != nil || json.Unmarshal([]byte(samples(t, "json")[0]), &want) != nil {
		t.Fatal("the body or the sample is not JSON")
	}
	want["text"] = samples(t, "text")[0]
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryHeadInEveryLanguage(t *testing.T) {
	for language := range languages {
		seen := map[string]bool{}
		for _, kind := range kinds {
			for _, e := range []event{{state: firing, times: 1}, {state: firing, times: 2}, {state: ended}, {state: ended, times: 2},
				{state: recovered}, {state: recovered, times: 1}} {
				if e.Kind, e.TaskID = kind, "a"; standing(kind) && e.state == recovered {
					continue
				}
				b := newBatch()
				b.add(&e)
				b.more[e.topic()] = 1
				m := newMessage(&Config{}, &tasklist.Alerts{Language: language}, b)
				head := m.head(chat, &e)
				if seen[head] || strings.HasPrefix(head, m.colon) || strings.Contains(m.text(chat, anySize), "%!") {
					t.Errorf("%s, %+v: got %s", language, e, m.text(chat, anySize))
				}
				seen[head] = true
				if e.state == ended && regexp.MustCompile(`(?i)recover|恢复`).MatchString(m.text(chat, anySize)) {
					t.Errorf("%s: a paused task has not recovered: %s", language, head)
				}
			}
		}
	}
}
