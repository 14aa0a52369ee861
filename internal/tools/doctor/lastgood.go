package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source/lastgood"
)

// keepingTakes allows for a list that has just changed, which is read again after each pause.
const keepingTakes, pause = 2 * time.Second, 250 * time.Millisecond

// checkLastGood tells whether the dispatchers keep each list in Nacos, which takes a right that doctor cannot try for them.
func (e *exam) checkLastGood(ctx context.Context, lists []tasklist.List) {
	lists = slices.DeleteFunc(slices.Clone(lists), func(l tasklist.List) bool {
		held := slices.ContainsFunc(e.peers, func(p peer) bool { return slices.Contains(p.Lists, e.listKey(l.Source)) })
		return !held || l.Checksum == "" || l.Source == e.Dispatcher.TaskFile
	})
	configs, behind := make([]*lastgood.Config, len(lists)), make([]bool, len(lists))
	var jobs []func(context.Context)
	for i, l := range lists {
		configs[i] = lastgood.NewConfig(e.Dispatcher.Nacos, e.Dispatcher.Group, e.Dispatcher.Env, l.Source)
		jobs = append(jobs, func(ctx context.Context) {
			for left := keepingTakes; ctx.Err() == nil; left -= pause {
				kept, err := configs[i].Read(ctx)
				if behind[i] = !isSilence(err) && kept.List.Checksum != l.Checksum; !behind[i] || left <= 0 {
					return
				}
				time.Sleep(pause)
			}
		})
	}
	e.step(ctx, jobs...)
	for i, l := range lists {
		if behind[i] {
			e.report.add(Warning, "list", l.Source, "the dispatchers have not kept this version in Nacos, so after a bad edit only a cache folder carries it over a restart",
				"Let the dispatchers' Nacos user write the data ID "+configs[i].DataID+".")
		}
	}
}
