// Package bench measures real dispatchers and executors on real databases and Nacos. bench/run runs it, and
// docs/reference/performance.md has its method and figures.
package bench
