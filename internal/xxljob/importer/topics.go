package importer

// topic is one kind of thing that the report says of a job.
type topic string

// Why a job cannot move.
const (
	leftGlue     topic = "GLUE jobs move with --glue-dir, which saves their source for the bridge to send."
	leftSource   topic = "The GLUE source cannot be used."
	leftNoGroup  topic = "The executor group does not exist."
	leftAppName  topic = "The app name cannot be a Nacos service, which has ASCII only, and no space, @, quote, comma or semicolon. Rename the app."
	leftSchedule topic = "The schedule cannot be used."
	leftValue    topic = "A task cannot have one of the job's values."
)

// What a person has to look at.
const (
	zoneDoubt topic = "IS --zone RIGHT? The admin has worked out a next fire time that is not on the task's schedule. " +
		"With the wrong zone, runs come at the wrong hour, and the cutover may double or lose one."
	cutoverTaken topic = "The admin has taken up runs at or after --start-at, so these tasks start after them. It takes up a run " +
		"5 s early: if it was killed, look for the last one in its log. If it is still running, stop it and import again."
	cutoverRestarted topic = "The job has been started or rescheduled in the admin since --start-at, so the task starts with its next run there."
	cutoverGap       topic = "A run was due before --start-at and the admin has not fired it, so nobody will. Give an earlier instant."
	cutoverLate      topic = "Runs are due already, and misfire drops some or all of those that are over 60 s late when the list " +
		"is published. To have them all, set misfire: all until they have run, or use nacron backfill."
	routeUnknown    topic = "The route is unknown, so the task has route: first and stays disabled. Choose a route, and enable it."
	addressUnusable topic = "The group's addresses were entered by hand, and there is none, or one is not a plain http or https URL. " +
		"Give the bridge an --executor APP=URL for each executor."
	cronMisread topic = "XXL-JOB passes over a part of the cron, or reads it in a way of its own. The task fires when the job has, " +
		"which may not be what its author meant."
	cronTwoWays topic = "A list of days has a W. XXL-JOB 2 fires only for the lowest of the days, and the latest versions for each. " +
		"The task has the first meaning, unless the admin's fire times show the second. Compare it with the job's log."
	glueBothChanged topic = "THE FILE AND THE ADMIN'S SOURCE DIFFER, and the file is kept. The admin's is beside it, with .admin at the end " +
		"of its name. Bring what you want of that into the file, and delete it."
	glueUpdated  topic = "The source has changed in the admin since the last import, and the file now has the new one."
	glueEdited   topic = "The file has been edited since the last import, and is kept. It is what the bridge will send."
	executorsOld topic = "The executors seem to be on xxl-job-core 2.1 or earlier, whose protocol the bridge does not speak. At the cutover, " +
		"deploy them with 2.2 or later. Or convert their handlers, which then need no bridge."
	retryLost      topic = "The fail strategy of XXL-JOB 1.9 is not carried over. A run now waits for an executor; set retryCount if a failed one may be repeated."
	groupsMerge    topic = "Groups with different addresses share an app name. They become one service, whose tasks run on the executors of all."
	childLeft      topic = "A child cannot move, so the task no longer starts it."
	parentLeft     topic = "A parent cannot move, so it no longer starts the task."
	childMissing   topic = "A child is not the ID of any job, so it is dropped."
	childCycle     topic = "Children make a cycle, which is cut here. For a job that starts again whenever it ends, use fixedDelay."
	childElsewhere topic = "A parent or a child is in an app that --app leaves out. Move both at once, and check their lists together."
	mailLost       topic = "Alarm mail is not carried over."
	checkWarns     topic = "nacron check has a warning."
)

// What changes.
const (
	childStopped topic = "A stopped child runs in XXL-JOB, but a disabled one is skipped in Nacron. So the task has no schedule, " +
		"which is kept in a comment, and needs to be enabled when its parent is."
	childOfShards  topic = "Children run once, when every shard has succeeded, and no longer once for each shard."
	ratePhase      topic = "The fixed rate does not keep its phase. It counts from startAt, or else from 1970-01-01 00:00 UTC."
	cronNever      topic = "The cron has no year from 1970 to 2099, so the task has no schedule."
	daylightSaving topic = "A fire time falls in an hour that daylight saving skips or repeats. A skipped time now fires as the clocks jump, " +
		"and a repeated one in the first pass. A cron for all 24 hours makes up nothing, and fires in both passes."
	routeSharding  topic = "SHARDING_BROADCAST becomes shards: per-instance. The block strategy treats the shards as one run, and a shard may move to another executor."
	routeLeastUsed topic = "LEAST_FREQUENTLY_USED and LEAST_RECENTLY_USED become round-robin."
	routeFailover  topic = "FAILOVER becomes first, which also passes over an executor that is down."
	routeBusyover  topic = "BUSYOVER becomes first. While the job is running, its next run now obeys overlap, and does not go to an idle executor."
	routeHash      topic = "CONSISTENT_HASH becomes hash. The job keeps to one executor, but perhaps not to the same as before."
	overlapWidens  topic = "The block strategy now holds across all executors, not within each. For runs side by side, set overlap: allow."
	mailWider      topic = "Alerts go by owner, so further addresses, from the owner's other jobs, are told of this one."
	valueChanged   topic = "A value is changed."
	valueUnknown   topic = "A value is unknown."
)

// sections gives the report its order.
var sections = []struct {
	title  string
	topics []topic
}{
	{"NOT IMPORTED", []topic{leftGlue, leftSource, leftNoGroup, leftAppName, leftSchedule, leftValue}},
	{"TO CHECK", []topic{zoneDoubt, cutoverTaken, cutoverRestarted, cutoverGap, cutoverLate, routeUnknown, addressUnusable, groupsMerge,
		cronMisread, cronTwoWays, glueBothChanged, glueUpdated, glueEdited, executorsOld, retryLost,
		childLeft, parentLeft, childMissing, childCycle, childElsewhere, mailLost, checkWarns}},
	{"CHANGED", []topic{childStopped, childOfShards, ratePhase, cronNever, daylightSaving, routeSharding, routeLeastUsed,
		routeFailover, routeBusyover, routeHash, overlapWidens, mailWider, valueChanged, valueUnknown}},
}

// forAll is what changes for every job of its kind, which naming them would only hide.
var forAll = []string{
	"A run misfires when it is 60 s late, not 5 s. So after a short outage every run is made up, whatever the misfire strategy. " +
		"FIRE_ONCE_NOW makes up no run that is over 24 hours late (catchUp).",
	"A run that no executor can take waits for one, and spends no retry.",
}
