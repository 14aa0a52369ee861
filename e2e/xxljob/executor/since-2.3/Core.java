import com.xxl.job.core.context.XxlJobHelper;
import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.handler.IJobHandler;

/** What a handler calls in xxl-job-core 2.3 and later. */
final class Core {
    private Core() {}

    static void register(String name, TestExecutor.Job job) {
        XxlJobExecutor.registJobHandler(name, new IJobHandler() {
            @Override
            public void execute() throws Exception {
                TestExecutor.Result result = job.run(XxlJobHelper.getJobParam());
                XxlJobHelper.handleResult(result.code(), result.message());
            }
        });
    }

    static void log(String line) {
        XxlJobHelper.log("{}", line);
    }

    static String shard() {
        return XxlJobHelper.getShardIndex() + "/" + XxlJobHelper.getShardTotal();
    }
}
