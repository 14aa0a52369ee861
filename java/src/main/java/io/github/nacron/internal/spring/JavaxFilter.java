package io.github.nacron.internal.spring;

import io.github.nacron.internal.executor.Routes;
import java.io.IOException;
import javax.servlet.Filter;
import javax.servlet.FilterChain;
import javax.servlet.ServletException;
import javax.servlet.ServletRequest;
import javax.servlet.ServletResponse;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.springframework.core.Ordered;

/**
 * Serves the routes under Boot 2. It is a filter, and no controller, so that the application's interceptors, response
 * wrappers and message converters stay out of the protocol.
 */
public final class JavaxFilter implements Filter, Ordered {
    /** Just after Spring Security's. */
    static final int ORDER = -99;

    private final Routes routes;

    public JavaxFilter(Routes routes) {
        this.routes = routes;
    }

    @Override
    public int getOrder() {
        return ORDER;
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
