# Traefik 3.3 or later in front of the application `app`, asking the detector `shop`. This is a
# file for the file provider; on Kubernetes, the `forwardAuth` block is the spec of a Middleware.
http:
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [parapet]
      service: app
    # Name the paths whose requests stream here. Their bodies are not judged.
    streams:
      rule: PathRegexp(`^/your-stream/[\w/-]*$`)
      middlewares: [parapet-streams]
      service: app
  middlewares:
    parapet-streams:
      forwardAuth:
        address: http://shop:8081/traefik
        trustForwardHeader: false
        authResponseHeaders: [X-Parapet-Verdict, X-Parapet-Score, X-Parapet-Unjudged]
    parapet:
      forwardAuth:
        address: http://shop:8081/traefik
        # Otherwise a client's own X-Forwarded-Uri could be judged in place of its request.
        trustForwardHeader: false
        forwardBody: true
        # Traefik holds a body in memory, and answers a larger one with 401 in either mode.
        maxBodySize: 67108864
        authResponseHeaders: [X-Parapet-Verdict, X-Parapet-Score, X-Parapet-Unjudged]
  services:
    app:
      loadBalancer:
        servers:
          - url: http://app:80
