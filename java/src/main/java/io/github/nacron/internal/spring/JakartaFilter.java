package io.github.nacron.internal.spring;

import io.github.nacron.internal.executor.Routes;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.springframework.core.Ordered;

/** {@link JavaxFilter} for Boot 3, whose servlet API has the same names in another package. */
public final class JakartaFilter implements Filter, Ordered {

    private final Routes routes;

    public JakartaFilter(Routes routes) {
        this.routes = routes;
    }

    @Override
    public int getOrder() {
        return JavaxFilter.ORDER;
    }

    @Override
    public void doFilter(ServletRequest in, ServletResponse out, FilterChain chain)
            throws IOException, ServletException {
        HttpServletRequest request = (HttpServletRequest) in;
        if (!routes.serves(request.getRequestURI(), request.getContextPath())) {
            chain.doFilter(in, out);
            return;
        }
        Routes.Reply reply = routes.serve(
                request.getMethod(),
                request.getRequestURI(),
                request.getQueryString(),
                request::getHeader,
                request.getInputStream());
        HttpServletResponse response = (HttpServletResponse) out;
        response.setStatus(reply.status);
        response.setContentType("application/json");
        response.setHeader("X-Content-Type-Options", "nosniff");
        response.setContentLength(reply.body.length);
        response.getOutputStream().write(reply.body);
    }
}
