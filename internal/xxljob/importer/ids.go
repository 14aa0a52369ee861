package importer

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
)

// maxStemBytes leaves room in a task ID for a job ID.
const maxStemBytes = 100

// giveIDs names each task <app>.<handler>, and adds the job ID where an older job has that name. It goes by age, and
// counts jobs that cannot move, so that a new job, or a mended schedule, renames no other.
func giveIDs(all []*entry) {
	taken := map[string]bool{}
	for _, e := range all {
		id := clip(cmp.Or(slug(e.app()), "app")+"."+cmp.Or(slug(e.handler), "job"), maxStemBytes)
		for taken[id] {
			id += "-" + strconv.FormatInt(e.id, 10)
		}
		e.task.ID, taken[id] = id, true
	}
}

// slug keeps what both a task ID and the name of an alert channel may have.
func slug(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
	}), "_")
}
