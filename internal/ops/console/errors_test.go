package console

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestStoredErrorsAreWordedAndAHandlersOwnTextStays(t *testing.T) {
	t.Parallel()
	all := loadCatalogues()
	for english, want := range map[string]string{
		"timeout: the handler took longer than the task's timeoutMs of 300":                                                  "超时：处理函数的运行时间超过了任务的 timeoutMs（300 毫秒）",
		"the executor at 10.0.0.7:8080 stopped renewing its lease":                                                           "位于 10.0.0.7:8080 的执行器停止了续租",
		"could not begin a transaction within 5000 ms":                                                                       "5000 毫秒内未能开启事务",
		"part of the work may be committed, so it is not retried: step \"pay\": lost the database connection: EOF {0}\nat 1": "部分工作可能已经提交，因此不再重试：步骤“pay”：数据库连接已断开：EOF {0}\nat 1",
		"part of the work may be committed, so it is not retried: this escaped the transaction: INSERT INTO audit on another connection, in shop.Audit.log. " +
			"Then the attempt failed: java.io.IOException: no. If such a write may be repeated, name its table in repeatableWrites of @NacronTask": "部分工作可能已经提交，因此不再重试：" +
			"以下写入发生在事务之外：INSERT INTO audit（shop.Audit.log 中，另一个连接）。随后这次尝试失败了：java.io.IOException: no。如果允许重复写入，请把这张表写进 @NacronTask 的 repeatableWrites",
		"the job may or may not have done its work, so it is not retried: the agent at a:1 was lost during attempt 2":    "无法确定作业是否已完成，因此不再重试：位于 a:1 的 agent 在第 2 次尝试期间失联",
		"the command could not start: there is no program \"a.sh\" on the PATH; for the one in its folder, write ./a.sh": "命令无法启动：PATH 中没有程序 \"a.sh\"；如果指的是工作目录里的那个，请写成 ./a.sh",
		"bank: the executor is shutting down": "bank: the executor is shutting down",
		"the executor failed us":              "the executor failed us",
	} {
		if got := (&viewer{catalogue: all[1]}).ours(english); got != want || (&viewer{catalogue: all[0]}).ours(english) != english {
			t.Errorf("%q is worded as %q, want %q", english, got, want)
		}
	}
}

// executorsSource returns the code that writes errors into a ledger, with the pieces of each string joined.
func executorsSource(t *testing.T) string {
	var source strings.Builder
	for _, root := range []string{"../../ledger", "../../dispatch/planner", "../../xxljob/bridge", "../../xxljob/glue", "../../agent", "../../../executor", "../../../java/src/main"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || strings.HasSuffix(path, "_test.go") || !slices.Contains([]string{".go", ".java"}, filepath.Ext(path)) {
				return err
			}
			text, err := os.ReadFile(path)
			source.Write(text)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return regexp.MustCompile(`"\s*\+\s*"`).ReplaceAllString(source.String(), "")
}

// A sentence is its own code, so one that is reworded in an executor would lose its translation without a sign.
func TestStoredErrorsAreThoseThatExecutorsWrite(t *testing.T) {
	t.Parallel()
	source, sentences := executorsSource(t), phrasesInUse(t)
	maps.DeleteFunc(sentences, func(_, place string) bool { return !strings.Contains(place, "health/attempts.go") })
	clauses := regexp.MustCompile(`%[sw] ?|[:.,] |"|the result holds`) // the checks of a user's JSON take their subject as an argument
	for english := range sentences {
		for _, clause := range clauses.Split(english, -1) {
			if !strings.Contains(source, strings.TrimSpace(clause)) {
				t.Errorf("no executor writes %q, of %q", clause, english)
			}
		}
	}
	written := regexp.MustCompile(`(?:Fail\(protocol\.Reason\w+, (?:errors\.New|fmt\.Errorf)\(|AsFailure\((?:errors\.New|fmt\.Errorf)\(|`+
		`(?:new Failure|\.as)\(\s*Reason\.\w+,\s*)"([^"%]+)`).FindAllStringSubmatch(source, -1)
	if len(written) < 30 {
		t.Fatalf("found only %d errors", len(written))
	}
	for _, m := range written {
		start, known := strings.TrimSuffix(m[1], ": "), m[1] == "panic: " || m[1] == "reads of the history kept the ledger busy" // no attempt's
		for english := range sentences {
			known = known || strings.HasPrefix(english, start)
		}
		if !known {
			t.Errorf("health/attempts.go lacks %q", m[1])
		}
	}
}

func TestALongErrorCanBeReadWhole(t *testing.T) {
	t.Parallel()
	long := strings.Repeat(" and again", 210) + " to the end"
	handler := New(failing(long), writer)
	for page, part := range map[string]string{"": "attention", "task?id=settle": "history", runPage: "shards"} {
		open(t, handler, page).says(part, "to the end", "Show all", "Read the whole error")
	}
	open(t, handler, runPage).says("attempts", "to the end", "log has more")
}
