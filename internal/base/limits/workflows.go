package limits

// The limits on workflows.
const (
	// MaxUpstream is the most tasks that a task waits for.
	MaxUpstream = 100
	// MaxUpstreamResultsBytes is for the results of all of a run's upstream runs together, as JSON.
	MaxUpstreamResultsBytes = 2 << 20
	// MaxPlaces is the size of the largest limit.
	MaxPlaces = 1000
)

// AfterChild is the name that a trigger may have among its children, besides MaxChildren of them.
const AfterChild = "nacron:after"
