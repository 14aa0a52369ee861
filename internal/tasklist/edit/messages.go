package edit

import "github.com/nacron/nacron/internal/task"

// ListText is a list as its source has it now. Both are empty for a list that does not exist yet.
type ListText struct {
	Name     string `json:"name"`
	Content  string `json:"content"`
	Checksum string `json:"checksum"`
}

// Edit is a new text for a list.
type Edit struct {
	// Name is empty for the environment's own list.
	Name    string `json:"name,omitempty"`
	Content string `json:"content"`
	// Base is the checksum of the text that it replaces, or empty if there is none. A publish is refused if the source
	// has another, or if the text has a fault.
	Base string `json:"base"`
	// Original is the text that Content was made from. With it, what others have changed since is merged and not refused.
	Original string `json:"original,omitempty"`
}

// Review is what an [Edit] would do.
type Review struct {
	Name string `json:"name"`
	// Checksum is of the text that the source has now, against which Diff, a unified diff, and Changes are made.
	Checksum string    `json:"checksum"`
	Diff     string    `json:"diff"`
	Tasks    int       `json:"tasks"`
	Problems []Problem `json:"problems"`
	// Changes has the first 200 tasks that differ, and MoreChanges counts the rest.
	Changes     []Preview `json:"changes"`
	MoreChanges int       `json:"moreChanges,omitempty"`
	// Present is the source's text, if that is not the edit's Original. The review is then of Merged, which has the changes
	// of both. Conflicts names the first 200 tasks or top-level keys in which it has the edit's in place of theirs.
	Present   string   `json:"present,omitempty"`
	Merged    string   `json:"merged,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
}

// Problem is a fault in a list, or a warning.
type Problem struct {
	Line    int    `json:"line"`
	TaskID  string `json:"taskId,omitempty"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
	// Note marks a warning that only says what a valid spelling means.
	Note bool `json:"note,omitempty"`
	// Cause is Message, for the console to word in its user's language.
	Cause error `json:"-"`
}

// Preview is a task that an edit touches, as a review shows it.
type Preview struct {
	TaskID string `json:"taskId"`
	// Kind is "added", "changed" or "removed".
	Kind     string        `json:"kind"`
	Enabled  bool          `json:"enabled"`
	Schedule task.Schedule `json:"schedule"`
	Next     []int64       `json:"next"`
}

// Published is a list after a write. Changed is false if it already said so.
type Published struct {
	Name     string `json:"name"`
	Checksum string `json:"checksum"`
	Changed  bool   `json:"changed"`
}
