import com.alibaba.nacos.NacosServerBasicApplication;
import com.alibaba.nacos.NacosServerWebApplication;
import com.alibaba.nacos.core.listener.startup.NacosStartUpManager;
import com.alibaba.nacos.sys.env.DeploymentType;
import com.alibaba.nacos.sys.env.EnvUtil;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;

/** Nacos 3 without its console. It is several Spring contexts, and its own launcher is not published. */
public class TestNacos {
  public static void main(String[] args) {
    System.setProperty("nacos.deployment.type", "server");
    EnvUtil.setDeploymentType(DeploymentType.SERVER);
    var core = phase("core", NacosServerBasicApplication.class).web(WebApplicationType.NONE).run(args);
    phase("web", NacosServerWebApplication.class).parent(core).run(args);
    System.out.println("NACOS READY");
  }

  static SpringApplicationBuilder phase(String name, Class<?> app) {
    NacosStartUpManager.start(name);
    return new SpringApplicationBuilder(app);
  }
}
