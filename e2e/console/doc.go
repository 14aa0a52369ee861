// Package console holds only the console's tests in a real browser, against two dispatchers and executors in Go and
// Java, on real Nacos and MySQL. They take chromium from PATH, or from NACRON_TEST_CHROMIUM.
// With -shots FOLDER they save a picture of each page.
package console
