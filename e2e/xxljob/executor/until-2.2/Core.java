import com.xxl.job.core.biz.model.ReturnT;
import com.xxl.job.core.executor.XxlJobExecutor;
import com.xxl.job.core.handler.IJobHandler;
import com.xxl.job.core.log.XxlJobLogger;
import com.xxl.job.core.util.ShardingUtil;

/** What a handler calls in xxl-job-core 2.2. */
final class Core {
    private Core() {}

    static void register(String name, TestExecutor.Job job) {
        XxlJobExecutor.registJobHandler(name, new IJobHandler() {
            @Override
            public ReturnT<String> execute(String param) throws Exception {
                TestExecutor.Result result = job.run(param);
                return new ReturnT<>(result.code(), result.message());
            }
        });
    }

    static void log(String line) {
        XxlJobLogger.log("{}", line);
    }

    static String shard() {
        ShardingUtil.ShardingVO shard = ShardingUtil.getShardingVo();
        return shard.getIndex() + "/" + shard.getTotal();
    }
}
