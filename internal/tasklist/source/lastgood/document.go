// Package lastgood owns what a dispatcher remembers of a task list across restarts: the definitions that were in force,
// which version they are, and the services that the list has left. The same document is kept in a cache folder and in Nacos.
package lastgood

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	// Format changes only when an older release could not use the document.
	Format = 1

	// formerFor is how long a service is remembered once no task names it, and maxFormer how many are.
	formerFor = 7 * 24 * time.Hour
	maxFormer = 1000
)

// Document is a list in force. Its zero value, with no List.Checksum, stands for none.
type Document struct {
	List tasklist.List
	// Stamps has the versions of the configs that the list was made of, by data ID.
	Stamps map[string]nacos.Stamp
	Former Former
	Edits  Edits
	// SavedAt is when its source was last seen to hold it, before it was saved.
	SavedAt time.Time
}

type header struct {
	Format   int       `json:"format"`
	Checksum string    `json:"checksum"`
	SavedAt  time.Time `json:"savedAt"`
	// Rejected and Partial keep a bad entry from being taken for a removed task.
	Rejected     []string               `json:"rejected,omitempty"`
	Partial      bool                   `json:"partial,omitempty"`
	StoredAt     int64                  `json:"storedAt,omitempty"`
	TaskStoredAt map[string]int64       `json:"taskStoredAt,omitempty"`
	Stamps       map[string]nacos.Stamp `json:"stamps,omitempty"`
	Former       Former                 `json:"formerServices,omitempty"`
	Edits        Edits                  `json:"edits,omitzero"`
}

// Encode returns the document as a task list in JSON.
func (d Document) Encode() ([]byte, error) {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	l := d.List
	document := tasklist.Document(l.Tasks)
	if l.Alerts != nil {
		document["alerts"] = l.Alerts
	}
	document["x-nacron"] = header{Format, l.Checksum, d.SavedAt, l.Rejected, l.Partial, l.StoredAt, l.TaskStoredAt, d.Stamps, d.Former, d.Edits}
	err := encoder.Encode(document)
	return content.Bytes(), err
}

// Decode undoes Encode. source names the content in errors.
func Decode(source string, content []byte) (Document, error) {
	var file struct {
		Header header `json:"x-nacron"`
	}
	var list tasklist.List
	err := json.Unmarshal(content, &file)
	h := file.Header
	if err == nil && h.Format != Format {
		err = fmt.Errorf("it has format %d, and this release reads %d", h.Format, Format)
	}
	if err == nil {
		list, err = tasklist.Parse(source, content)
	}
	if err != nil {
		return Document{}, fmt.Errorf("%s: %w", source, err)
	}
	// A new list, because the lines of this text mean nothing to a reader of the source.
	d := Document{Stamps: h.Stamps, Former: h.Former, Edits: h.Edits, SavedAt: h.SavedAt, List: tasklist.List{
		Tasks: list.Tasks, Alerts: list.Alerts, Checksum: h.Checksum, Rejected: append(list.Rejected, h.Rejected...), Partial: h.Partial,
		StoredAt: h.StoredAt, TaskStoredAt: h.TaskStoredAt, FormerServices: h.Former.Names(),
	}}
	d.Edits.Apply(&d.List)
	return d, nil
}

// OlderThan reports whether other has a later version of any config that d has.
func (d Document) OlderThan(other Document) bool {
	for dataID, own := range d.Stamps {
		if theirs := other.Stamps[dataID]; theirs.StoredAt > own.StoredAt && theirs.Checksum != own.Checksum {
			return true
		}
	}
	return false
}

// Former has, for each service that a list has named and no longer does, when it left, in epoch milliseconds.
type Former map[string]int64

// Names returns the services in order.
func (f Former) Names() []string { return slices.Sorted(maps.Keys(f)) }

// After returns the former services of a list that has the tasks and comes after the earlier documents.
func After(tasks []task.Def, now time.Time, earlier ...Document) Former {
	former := Former{}
	for _, d := range earlier {
		for i := range d.List.Tasks {
			former[d.List.Tasks[i].ExecutorService] = now.UnixMilli()
		}
	}
	for _, d := range earlier {
		for service, leftAt := range d.Former {
			former[service] = max(former[service], leftAt)
		}
	}
	for i := range tasks {
		delete(former, tasks[i].ExecutorService)
	}
	latestFirst := slices.SortedStableFunc(slices.Values(former.Names()), func(a, b string) int { return cmp.Compare(former[b], former[a]) })
	for i, service := range latestFirst {
		if i >= maxFormer || now.Sub(time.UnixMilli(former[service])) > formerFor {
			delete(former, service)
		}
	}
	return former
}
